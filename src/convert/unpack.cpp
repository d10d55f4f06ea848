#include "convert/unpack.h"

#include <algorithm>
#include <array>
#include <deque>

#include "base/atomic_file.h"
#include "base/checksum.h"
#include "base/error.h"
#include "convert/convert.h"
#include "io/packed/packed_file.h"
#include "io/printable.h"
#include "io/same_file.h"
#include "io/shard_name.h"
#include "io/tower_source.h"
#include "model/load/stored_rows.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

bool holds_original(const Checkpoint& checkpoint) {
  const auto is_kept = [&](const Tensor& tensor) {
    return &file_format(checkpoint, tensor) == checkpoint.stored(tensor)->format;
  };
  // Where quantizing has changed the weights, the header lists none.
  const auto lists_tensors = [](const GgufHeader& header) { return !header.tensors.empty(); };
  return std::ranges::any_of(checkpoint.gguf_headers(), lists_tensors) &&
         std::ranges::all_of(checkpoint.tensors(), is_kept);
}

/// The parts of a split file are found by their names.
std::vector<fs::path> part_names(const fs::path& output, int count) {
  if (count == 1) return {output};
  const std::optional<ShardName> given = ShardName::parse(output.filename().string());
  const ShardName name{given ? given->prefix : output.stem().string(), 1, count, ".gguf"};
  std::vector<fs::path> names;
  for (int number = 1; number <= count; ++number) names.push_back(output.parent_path() / name.sibling(number));
  return names;
}

class Restorer {
 public:
  Restorer(const Checkpoint& checkpoint, ThreadPool& pool, Reporter& reporter)
      : checkpoint_(checkpoint), packed_(*checkpoint.packed()), pool_(pool), reporter_(reporter) {
    // A source exceeds the packed file only by its padding and by tensors that share tiles here.
    const uint64_t most = 4 * packed_.mapping()->bytes().size() + (uint64_t{1} << 30);
    for (const StoredFile& file : packed_.manifest().files) {
      if (file.source_size > most - total_)
        refuse(fmt::format("its source cannot have had {} bytes", file.source_size));
      total_ += file.source_size;
    }
  }

  void write_part(size_t part, AtomicFile& file) {
    const GgufHeader& header = checkpoint_.gguf_headers()[part];
    size_t position = 0;
    const ByteSink sink = [&](std::span<const std::byte> bytes) {
      file.write(bytes);
      position += bytes.size();
      if (!bytes.empty()) reporter_.progress("unpacking", done_ += bytes.size(), total_);
    };
    const size_t size = packed_.manifest().files[part].source_size;
    const auto pad_to = [&](size_t end) {
      static constexpr std::array<std::byte, 4096> kZeros{};
      if (end < position || end - position >= header.alignment || end > size) {
        refuse("its tensors do not fill the source's file");
      }
      while (position < end) sink(std::span(kZeros).first(std::min(kZeros.size(), end - position)));
    };

    std::vector<GgufTensorInfo> infos = header.tensors;
    // An empty tensor has the offset of the one after it.
    std::ranges::sort(infos, {}, [](const GgufTensorInfo& info) {
      return std::pair(info.offset, std::ranges::count(info.shape, size_t{0}) == 0);
    });
    sink(header.bytes);
    for (const GgufTensorInfo& info : infos) {
      pad_to(header.data_offset() + info.offset);
      write_tensor(info, sink);
    }
    pad_to(size);
  }

 private:
  [[noreturn]] void refuse(std::string_view fault) const { fail_damaged(checkpoint_.path().string(), fault); }

  void write_tensor(const GgufTensorInfo& info, const ByteSink& sink) {
    const Tensor* tensor = checkpoint_.find_tensor(info.name);
    if (tensor == nullptr) refuse(fmt::format("tensor {} is missing", printable(info.name)));
    const StoredTensor& stored = *checkpoint_.stored(*tensor);
    Checksum checksum;
    const ByteSink checked_sink = [&](std::span<const std::byte> bytes) {
      checksum.add(bytes);
      sink(bytes);
    };
    if (!stored.matrices.empty()) stream_file_rows(checkpoint_, *tensor, pool_, checked_sink);
    if (stored.verbatim) checked_sink(packed_.bytes(*stored.verbatim));
    if (checksum.value() != stored.checksum) {
      refuse(fmt::format("tensor {} does not unpack to the bytes of its source", printable(info.name)));
    }
  }

  const Checkpoint& checkpoint_;
  const PackedFile& packed_;
  ThreadPool& pool_;
  Reporter& reporter_;
  uint64_t done_ = 0;
  uint64_t total_ = 0;
};

}  // namespace

Unpacked unpack_model(const Checkpoint& checkpoint, const fs::path& output, bool may_replace_by_conversion,
                      ThreadPool& pool, Reporter& reporter) {
  const PackedFile* packed = checkpoint.packed();
  if (packed == nullptr) fail("{} is not a packed file; make one with lowbit pack", checkpoint.path().string());
  const bool is_original = holds_original(checkpoint);
  const auto names = part_names(output, is_original ? static_cast<int>(checkpoint.gguf_headers().size()) : 1);
  for (const fs::path& name : names) {
    if (is_same_file(name, checkpoint.path())) {
      fail("{} is the source, and writing would destroy it; name another output", name.string());
    }
  }
  std::error_code absent;
  if (!is_original && !may_replace_by_conversion && fs::is_regular_file(output, absent) && !fs::is_empty(output)) {
    fail("{} exists, and would be replaced by a conversion that may be worse; name another output, or add --force",
         output.string());
  }
  packed->verifier()->verify(reporter);

  std::deque<AtomicFile> files;
  for (const fs::path& name : names) files.emplace_back(name);
  if (is_original) {
    Restorer restorer(checkpoint, pool, reporter);
    for (size_t part = 0; part < files.size(); ++part) restorer.write_part(part, files[part]);
  } else {
    convert_to_gguf(checkpoint, files[0], pool, reporter);
  }
  checkpoint.expect_unchanged();
  for (AtomicFile& file : files) file.commit();
  Unpacked unpacked{names, is_original};
  const std::optional<Checkpoint> tower = checkpoint.tower_source().open(Parts::everything);
  const fs::path mmproj = output.parent_path() / ("mmproj-" + output.filename().string());
  if (tower && holds_original(*tower) && (may_replace_by_conversion || !fs::exists(mmproj, absent))) {
    unpack_model(*tower, mmproj, false, pool, reporter);
    unpacked.files.push_back(mmproj);
  } else if (tower) {
    reporter.notice(holds_original(*tower) ? fmt::format("{} exists, and is left as it is", mmproj.string())
                                           : "the vision tower is left out: only an unchanged mmproj file is restored");
  }
  return unpacked;
}

}  // namespace lowbit

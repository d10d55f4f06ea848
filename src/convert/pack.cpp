#include "convert/pack.h"

#include <algorithm>
#include <deque>
#include <map>
#include <random>

#include "base/checksum.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/option_names.h"
#include "convert/gguf_settings.h"
#include "formats/catalog.h"
#include "io/mapped_checksum.h"
#include "io/packed/packed_file.h"
#include "io/same_file.h"
#include "io/shard_name.h"
#include "io/tower_source.h"
#include "model/load/stored_rows.h"
#include "model/towers/tower.h"
#include "text/tokenizer/saved_tables.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> source_files(const Checkpoint& checkpoint) {
  const fs::path& path = checkpoint.path();
  if (checkpoint.packed() != nullptr) return {path};
  std::vector<fs::path> files;
  if (checkpoint.container() == Container::hugging_face) {
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      if (entry.path().extension() != ".lowbit") files.push_back(entry.path());
    }
    for (const std::string& name : checkpoint.file_names()) files.push_back(path / name);
    return files;
  }
  const size_t parts = checkpoint.gguf_headers().size();
  if (parts == 1) return {path};
  const ShardName name = *ShardName::parse(path.filename().string());
  for (int number = 1; number <= name.count; ++number) files.push_back(path.parent_path() / name.sibling(number));
  return files;
}

bool loses_nothing(const ModelPlan& plan) {
  const auto is_kept = [](const PlannedMatrix& matrix) { return matrix.format == matrix.rows.tensor->format; };
  return plan.revised == nullptr && std::ranges::all_of(plan.matrices, is_kept);
}

uint64_t checksum_of(const Checkpoint& checkpoint, const Tensor& tensor) {
  Checksum checksum;
  add_mapped(checksum, tensor.bytes, checkpoint);
  return checksum.value();
}

/// Writes the blobs in the order of their use: first what is read at startup, and then the matrices.
class Packer {
 public:
  Packer(const Checkpoint& checkpoint, const ModelPlan& plan, const Target& target, ThreadPool& pool,
         Reporter& reporter)
      : checkpoint_(checkpoint), plan_(plan), target_(target), pool_(pool), reporter_(reporter) {
    manifest_.container = checkpoint_.container();
    manifest_.target = target_.name;
    manifest_.has_rescaled_channels = plan_.rescales_channels || checkpoint_.has_rescaled_channels();
    if (manifest_.container != Container::gguf) manifest_.name = checkpoint_.source_name();
    add_files();
    if (!plan_.family.is_tower) add_tokenizer();
    for (const Tensor* tensor : plan_.tensors) add_tensor(*tensor);
    for (const PlannedMatrix& matrix : plan_.matrices) add_matrix(matrix);
    tie_head();
  }

  size_t file_size() const { return writer_.file_size(manifest_); }

  /// `tower` is a packed file to hold within this one.
  size_t write(const fs::path& output, const MappedFile* tower = nullptr) && {
    if (tower != nullptr) add_tower(*tower);
    return writer_.write(output, manifest_);
  }

 private:
  std::span<const std::byte> keep(std::string text) {
    return std::as_bytes(std::span(texts_.emplace_back(std::move(text))));
  }

  void add_file(const std::string& name, std::span<const std::byte> bytes, size_t source_size) {
    manifest_.files.push_back({name, writer_.add("source." + name, bytes), source_size});
  }

  void add_files() {
    if (plan_.revised != nullptr && checkpoint_.container() == Container::gguf) {
      // The quantizer has changed the weights, so the source cannot be restored. Its tensor list is dropped.
      GgufWriter gguf;
      copy_gguf_settings(checkpoint_, gguf);
      const auto header = keep(gguf.header());
      add_file("header.1", header, header.size());
    } else if (const PackedFile* packed = checkpoint_.packed()) {
      for (const StoredFile& file : packed->manifest().files) {
        add_file(file.name, packed->bytes(file.blob), file.source_size);
      }
    } else if (checkpoint_.container() == Container::gguf) {
      const std::vector<fs::path> parts = source_files(checkpoint_);
      for (size_t i = 0; i < parts.size(); ++i) {
        add_file(fmt::format("header.{}", i + 1), checkpoint_.gguf_headers()[i].bytes, fs::file_size(parts[i]));
      }
    } else if (plan_.family.is_tower) {
      for (const char* name : {"config.json", kProcessorFiles[0], kProcessorFiles[1]}) {
        if (const auto text = checkpoint_.read_bytes(name)) add_file(name, keep(*text), text->size());
      }
    } else {
      for (const std::string& name : checkpoint_.file_names()) {
        const auto bytes = keep(checkpoint_.read_bytes(name).value_or(""));
        add_file(name, bytes, bytes.size());
      }
    }
  }

  void add_tokenizer() {
    try {
      const size_t blob = writer_.add("tokenizer", keep(save_tokenizer(checkpoint_)));
      manifest_.tokenizer = StoredTokenizer{kSavedTablesVersion, blob};
    } catch (const Error& error) {
      // Such a model still loads, for `bench` and `inspect`.
      reporter_.notice(fmt::format("packing without a usable tokenizer: {}", error.what()));
    }
  }

  void add_tower(const MappedFile& tower) {
    manifest_.tower = writer_.add("tower", tower.bytes().size(), [&tower](const ByteSink& sink) {
      constexpr size_t kPieceBytes = size_t{4} << 20;
      for (size_t at = 0; at < tower.bytes().size(); at += kPieceBytes) {
        const auto piece = tower.bytes().subspan(at, std::min(kPieceBytes, tower.bytes().size() - at));
        sink(piece);
        tower.release(piece);
      }
    });
  }

  void add_tensor(const Tensor& tensor) {
    // A GGUF source must be restorable in full. A folder's unused tensors, such as a tower for sound, are left out.
    const bool is_used = plan_.gguf_names.contains(&tensor);
    if (!is_used && checkpoint_.container() != Container::gguf) return;

    const StoredTensor* before = find_stored(checkpoint_, tensor);
    StoredTensor stored{tensor.name, tensor.shape, before ? before->format : tensor.format};
    // Hugging Face's packed ternary tensors have no Format. add_matrix sets their logical row count.
    if (stored.format == nullptr) stored.format = &formats::kTernary;
    if (before != nullptr) stored.checksum = before->checksum;
    if (is_used && plan_.holds_matrices(tensor)) {
      const auto tail = after_rows(tensor);
      if (!tail.empty()) stored.verbatim = writer_.add(tensor.name + ".tail", tail);
    } else {
      if (is_tiled(checkpoint_, tensor) && plan_.omits_prediction_layer) {
        fail("{} holds all of a GGUF file, with its prediction layer packed; leave out {}, or start from that file",
             checkpoint_.path().string(), option_name("no_mtp"));
      }
      if (is_tiled(checkpoint_, tensor)) fail_damaged(checkpoint_.path().string(), "an unused tensor is in tiles");
      stored.verbatim = writer_.add(tensor.name, tensor.bytes);
      if (before == nullptr) stored.checksum = checksum_of(checkpoint_, tensor);
    }
    index_[&tensor] = manifest_.tensors.size();
    manifest_.tensors.push_back(std::move(stored));
  }

  std::span<const std::byte> after_rows(const Tensor& tensor) const {
    if (!is_tiled(checkpoint_, tensor)) {
      return tensor.bytes.last(tensor.format != nullptr ? tensor.format->tensor_trailer_bytes : 0);
    }
    const std::optional<size_t> blob = checkpoint_.stored(tensor)->verbatim;
    return blob ? checkpoint_.packed()->bytes(*blob) : std::span<const std::byte>();
  }

  void add_matrix(const PlannedMatrix& planned) {
    const SourceRows& rows = planned.rows;
    const Tensor& tensor = *rows.tensor;
    const PackedMatrix matrix{planned.format, target_layout(target_, *planned.format->encoding), rows.count,
                              rows.inputs()};
    const std::string name = rows.count == tensor.rows() ? tensor.name : fmt::format("{}.{}", tensor.name, rows.first);
    const size_t blob = writer_.add(name, matrix.bytes(), [this, rows, matrix](const ByteSink& sink) {
      stream_tiles(checkpoint_, rows, matrix, pool_, [&](std::span<const std::byte> tiles) {
        sink(tiles);
        reporter_.progress("packing", done_ += tiles.size(), total_);
      });
      if (rows.first == 0) record_checksum(*rows.tensor);
      if (plan_.revised != nullptr) plan_.revised->release(rows.tensor->bytes);
      checkpoint_.expect_unchanged();
    });
    total_ += matrix.bytes();
    if (tensor.shape.size() == 2) stored(tensor).shape[0] = rows.first + rows.count;
    stored(tensor).matrices.push_back(
        {rows.first, rows.count, rows.interleaved_head, matrix.format, matrix.layout, blob});
  }

  /// Called just after the tensor was packed, while its pages are cached, so that the disk is read only once.
  void record_checksum(const Tensor& tensor) {
    if (find_stored(checkpoint_, tensor) != nullptr) return;
    stored(tensor).checksum = checksum_of(checkpoint_, tensor);
    if (tied_head_ != nullptr && &tensor == plan_.matrices.back().rows.tensor)
      tied_head_->checksum = stored(tensor).checksum;
  }

  /// A head that repeats the embedding table has no matrix in the plan, and shares that table's tiles.
  void tie_head() {
    for (StoredTensor& tensor : manifest_.tensors) {
      const Tensor* source = checkpoint_.find_tensor(tensor.name);
      if (!plan_.gguf_names.contains(source) || !plan_.holds_matrices(*source) || !tensor.matrices.empty()) continue;
      tensor.matrices = stored(*plan_.matrices.back().rows.tensor).matrices;
      tied_head_ = &tensor;
    }
  }

  StoredTensor& stored(const Tensor& tensor) { return manifest_.tensors[index_.at(&tensor)]; }

  const Checkpoint& checkpoint_;
  const ModelPlan& plan_;
  const Target& target_;
  ThreadPool& pool_;
  Reporter& reporter_;
  Manifest manifest_;
  PackedWriter writer_;
  std::deque<std::string> texts_;
  std::map<const Tensor*, size_t> index_;
  StoredTensor* tied_head_ = nullptr;
  uint64_t done_ = 0;
  uint64_t total_ = 0;
};

/// A model's vision tower and its plan, which points into it. Both are empty if there is none that works.
struct PlannedTower {
  PlannedTower(const Checkpoint& model, const ModelSpec& text, const LoadOptions& options, ThreadPool& pool,
               Reporter& reporter) {
    const bool is_named = model.tower_source().is_named_by_user();
    if (!has_tower_family(text.family) && !is_named) return;
    try {
      checkpoint = model.tower_source().open(Parts::everything);
      if (checkpoint) plan.emplace(plan_tower(*checkpoint, text, options, pool));
    } catch (const Error& error) {
      if (is_named) throw;
      has_failed = true;
      reporter.notice(fmt::format("packing without the vision tower: {}", error.what()));
    }
  }

  std::optional<Checkpoint> checkpoint;
  std::optional<ModelPlan> plan;
  bool has_failed = false;
};

/// Packs the model's vision tower into a file beside `output`, which lasts only as long as its mapping.
std::optional<MappedFile> pack_tower(const Checkpoint& model, const ModelSpec& text, const LoadOptions& options,
                                     const Target& target, const fs::path& output, ThreadPool& pool,
                                     Reporter& reporter) {
  const auto& [tower, plan, has_failed] = PlannedTower(model, text, options, pool, reporter);
  if (has_failed) protect_source(model, output);
  if (!plan) return std::nullopt;
  if (tower->packed() == nullptr) protect_source(*tower, output);
  if (model.tower_source().is_named_by_user() || !loses_nothing(*plan)) protect_source(model, output);
  const fs::path path = output.parent_path() / fmt::format(".tower-{:x}.lowbit", std::random_device()());
  Packer(*tower, *plan, target, pool, reporter).write(path);
  MappedFile file(path);
  fs::remove(path);
  return file;
}

}  // namespace

void protect_source(const Checkpoint& checkpoint, const fs::path& output) {
  for (const fs::path& file : source_files(checkpoint)) {
    if (is_same_file(file, output)) {
      fail("{} is the source, or part of it, and writing would destroy it; name another output", output.string());
    }
  }
}

size_t packed_size(const Checkpoint& checkpoint, const ModelPlan& plan, const Target& target,
                   const LoadOptions& tower_options, ThreadPool& pool) {
  Reporter silent;
  // The tower's blob starts on a page of its own, and is listed in the header.
  constexpr size_t kBesideTower = 17 << 10;
  const PlannedTower tower(checkpoint, plan.spec, tower_options, pool, silent);
  const size_t of_tower =
      tower.plan ? Packer(*tower.checkpoint, *tower.plan, target, pool, silent).file_size() + kBesideTower : 0;
  return Packer(checkpoint, plan, target, pool, silent).file_size() + of_tower;
}

size_t pack_model(const Checkpoint& checkpoint, const ModelPlan& plan, const Target& target, const fs::path& output,
                  ThreadPool& pool, Reporter& reporter, const LoadOptions* tower_options) {
  const StandardFloatMode mode;
  if (checkpoint.packed() == nullptr || !loses_nothing(plan)) protect_source(checkpoint, output);
  // Verify first, or corrupt data would be written with new, valid checksums.
  if (checkpoint.packed() != nullptr) checkpoint.packed()->verifier()->verify(reporter);
  const std::optional<MappedFile> tower =
      tower_options != nullptr ? pack_tower(checkpoint, plan.spec, *tower_options, target, output, pool, reporter)
                               : std::nullopt;
  return Packer(checkpoint, plan, target, pool, reporter).write(output, tower ? &*tower : nullptr);
}

}  // namespace lowbit

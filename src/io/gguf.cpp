#include "io/gguf.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/memory.h"
#include "io/gguf_types.h"
#include "io/printable.h"
#include "io/shard_name.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

/// A tensor's size in bytes in `format`, or nothing if the format cannot hold that shape.
std::optional<size_t> size_in(const Format& format, const Tensor& tensor, std::string_view origin) {
  const size_t values = count_values(tensor, origin);
  const bool runs_on = format.tensor_trailer_bytes != 0;
  if (runs_on && tensor.shape.size() != 2) return std::nullopt;
  const size_t whole_blocks = runs_on || tensor.shape.empty() ? values : tensor.shape.back();
  if (whole_blocks % format.block_values != 0) return std::nullopt;
  return format.bytes_for(values) + format.tensor_trailer_bytes;
}

/// Forks of ggml have given some type ids more than one meaning, which only a tensor's size tells apart.
class TypeResolver {
 public:
  TypeResolver(const GgufHeader& header, size_t file_size, std::string_view origin)
      : alignment_(header.alignment), origin_(origin) {
    for (const GgufTensorInfo& info : header.tensors) ends_.insert(info.offset);
    data_size_ = file_size - std::min(file_size, header.data_offset());
  }

  const Format& resolve(const GgufTensorInfo& info, const Tensor& tensor) {
    const auto next = ends_.upper_bound(info.offset);
    const size_t room = (next != ends_.end() ? *next : std::max<size_t>(data_size_, info.offset)) - info.offset;
    const auto fits = [&](size_t size) { return round_up(size, alignment_) == round_up(room, alignment_); };

    // Once one tensor has fixed the meaning of a type id in this file, a wrong size means corruption.
    const Format*& meaning = meanings_[info.type];
    for (const Format* format : readable_formats()) {
      if (meaning != nullptr || format->gguf_type != info.type) continue;
      if (const auto size = size_in(*format, tensor, origin_); size && fits(*size)) meaning = format;
    }
    if (meaning != nullptr) return *meaning;

    if (info.type == 38 || ((info.type == 39 || info.type == 42) && next != ends_.end())) {
      fail(
          "{}: tensor {} is stored as bitnet.cpp's {}, whose tiling the file does not state; use the model's I2_S file "
          "(ggml-model-i2_s.gguf) or its Hugging Face folder",
          origin_, printable(info.name), info.type == 38 ? "TL1" : "TL2");
    }
    if (const Format* format = find_gguf_format(info.type)) return *format;
    fail("{}: tensor {} is stored as {}, a tensor type that is not supported; use a file made of {}", origin_,
         printable(info.name), tensor.type_name, supported_gguf_types());
  }

 private:
  size_t alignment_;
  std::string_view origin_;
  size_t data_size_;
  std::set<size_t> ends_;
  std::map<uint32_t, const Format*> meanings_;
};

void add_tensors(WeightFiles& model, const GgufHeader& header, std::span<const std::byte> file,
                 std::string_view origin) {
  std::vector<Tensor> tensors(header.tensors.size());
  std::vector<Extent> extents;
  TypeResolver types(header, file.size(), origin);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const GgufTensorInfo& info = header.tensors[i];
    Tensor& tensor = tensors[i] = {std::string(info.name), gguf_type_name(info.type), nullptr, info.shape, {}};
    tensor.format = &types.resolve(info, tensor);
    const auto size = size_in(*tensor.format, tensor, origin);
    if (!size && is_minifloat(tensor.format->encoding->element)) {
      fail("{}: tensor {} is {} in rows that are not a multiple of {}, which is not supported; use the model in BF16",
           origin, printable(info.name), tensor.type_name, tensor.format->block_values);
    }
    if (!size) {
      fail("{} is damaged: tensor {} has rows of {} values, not a multiple of {}'s block of {}; download it again",
           origin, printable(info.name), info.shape.empty() ? 1 : info.shape.back(), tensor.type_name,
           tensor.format->block_values);
    }
    extents.push_back({&tensor, info.offset, *size});
  }
  place_tensors(std::move(extents), file, header.data_offset(), header.alignment, origin);
  model.tensors.insert(model.tensors.end(), tensors.begin(), tensors.end());
}

/// Checks that a file is the part that its name says. A file merged from parts has a split.count of 0.
void check_position(const Metadata& metadata, int number, int count, std::string_view origin) {
  const int64_t stated_count = std::max<int64_t>(metadata.integer("split.count").value_or(1), 1);
  const int64_t stated_index = metadata.integer("split.no").value_or(0);
  if (stated_count == count && stated_index == number - 1) return;
  fail("{} is part {} of {} by its split.no and split.count, but not by its name; give the parts their original names",
       origin, static_cast<uint64_t>(stated_index) + 1, stated_count);
}

void add_part(WeightFiles& model, MappedFile file, const fs::path& path, int number, int count, Parts parts) {
  GgufHeader header = read_gguf_header(file.bytes(), path.string());
  check_position(header.metadata, number, count, path.string());
  if (parts == Parts::everything) add_tensors(model, header, file.bytes(), path.string());
  model.gguf_headers.push_back(std::move(header));
  model.files.push_back(std::move(file));
}

void check_tensor_total(const WeightFiles& model, std::string_view origin) {
  for (const GgufHeader& header : model.gguf_headers) {
    const std::optional<int64_t> stated = header.metadata.integer("split.tensors.count");
    if (stated && !std::cmp_equal(*stated, model.tensors.size())) {
      fail("the parts of {} hold {} tensors, but split.tensors.count is {}; download them all again from one source",
           origin, model.tensors.size(), *stated);
    }
  }
}

}  // namespace

WeightFiles open_gguf(const fs::path& path, Parts parts) {
  WeightFiles model;
  const std::optional<ShardName> name = ShardName::parse(path.filename().string());
  if (!name || name->count <= 1) {
    add_part(model, MappedFile(path), path, 1, 1, parts);
    return model;
  }
  const int needed = parts == Parts::everything ? name->count : 1;
  size_t header_bytes = 0;
  for (int number = 1; number <= needed; ++number) {
    const fs::path part = path.parent_path() / name->sibling(number);
    add_part(model, map_shard(part), part, number, name->count, parts);
    header_bytes += model.gguf_headers.back().bytes.size();
    if (header_bytes > kMaxGgufHeaderBytes || model.tensors.size() > kMaxGgufTensors) {
      fail("the parts of {} pass the limit of {} bytes of headers or {} tensors in all", path.string(),
           kMaxGgufHeaderBytes, kMaxGgufTensors);
    }
  }
  if (parts == Parts::everything) check_tensor_total(model, path.string());
  return model;
}

WeightFiles view_gguf(std::span<const std::span<const std::byte>> files, std::string_view origin, Parts parts) {
  WeightFiles model;
  for (const std::span<const std::byte> file : files) {
    const GgufHeader& header = model.gguf_headers.emplace_back(read_gguf_header(file, origin));
    check_position(header.metadata, static_cast<int>(model.gguf_headers.size()), static_cast<int>(files.size()),
                   origin);
    if (parts == Parts::text_only) break;
    add_tensors(model, header, file, origin);
  }
  return model;
}

}  // namespace lowbit

#include "io/gguf.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "io/gguf_types.h"
#include "io/printable.h"
#include "io/shard_name.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

Tensor describe_tensor(const GgufTensorInfo& info, std::string_view origin) {
  Tensor tensor{std::string(info.name), gguf_type_name(info.type), find_gguf_format(info.type), info.shape, {}};
  if (tensor.format == nullptr) {
    fail("{}: tensor {} is stored as {}, a tensor type that is not supported; use a file made of {}", origin,
         printable(info.name), tensor.type_name, supported_gguf_types());
  }
  const size_t row = info.shape.empty() ? 1 : info.shape.back();
  if (row % tensor.format->block_values != 0) {
    fail("{} is damaged: tensor {} has rows of {} values, not a multiple of {}'s block of {}; download it again",
         origin, printable(info.name), row, tensor.type_name, tensor.format->block_values);
  }
  return tensor;
}

void add_tensors(WeightFiles& model, const GgufHeader& header, const MappedFile& file, std::string_view origin) {
  std::vector<Tensor> tensors(header.tensors.size());
  std::vector<Extent> extents;
  for (size_t i = 0; i < tensors.size(); ++i) {
    Tensor& tensor = tensors[i] = describe_tensor(header.tensors[i], origin);
    extents.push_back({&tensor, header.tensors[i].offset, tensor.format->bytes_for(count_values(tensor, origin))});
  }
  place_tensors(std::move(extents), file.bytes(), header.data_offset(), header.alignment, origin);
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
  GgufHeader header = read_gguf_header(file.bytes(), path.native());
  check_position(header.metadata, number, count, path.native());
  if (parts == Parts::everything) add_tensors(model, header, file, path.native());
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
  const std::optional<ShardName> name = ShardName::parse(path.filename().native());
  if (!name || name->count <= 1) {
    add_part(model, MappedFile(path), path, 1, 1, parts);
    return model;
  }
  const int needed = parts == Parts::everything ? name->count : 1;
  for (int number = 1; number <= needed; ++number) {
    const fs::path part = path.parent_path() / name->sibling(number);
    add_part(model, map_shard(part), part, number, name->count, parts);
  }
  if (parts == Parts::everything) check_tensor_total(model, path.native());
  return model;
}

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"
#include "io/gguf_header.h"
#include "io/tensor.h"

namespace lowbit {

/// What either container's reader gives a Checkpoint: mapped files, and views into them.
struct WeightFiles {
  std::vector<MappedFile> files;
  std::vector<GgufHeader> gguf_headers;
  std::vector<Tensor> tensors;
};

/// Maps one of a model's several files; its absence is an Error that says "missing shard".
MappedFile map_shard(const std::filesystem::path& path);

/// The product of a tensor's dimensions. It is refused if the product of any of them, in bytes, might overflow.
size_t count_values(const Tensor& tensor, std::string_view origin);

/// Where a header says that a tensor's bytes are, counted from the start of the data.
struct Extent {
  Tensor* tensor;
  uint64_t offset;
  uint64_t size;
};

/// Points each tensor at its bytes, after checking that the extents fill the file from `data_offset` on, with only
/// padding to `alignment` between them. A gap or an overlap means that a type's layout is not the expected one.
void place_tensors(std::vector<Extent> extents, std::span<const std::byte> file, size_t data_offset, size_t alignment,
                   std::string_view origin);

}  // namespace lowbit

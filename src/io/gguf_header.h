#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "io/metadata.h"

namespace lowbit {

/// These limits also apply to the totals over all parts of a split file.
inline constexpr size_t kMaxGgufHeaderBytes = size_t{64} << 20;
inline constexpr size_t kMaxGgufTensors = size_t{1} << 16;

/// A row of a GGUF file's tensor table.
struct GgufTensorInfo {
  std::string_view name;
  std::vector<size_t> shape;  ///< Outermost first: the reverse of the file's order.
  uint32_t type = 0;
  uint64_t offset = 0;  ///< From the start of the data.
};

/// All that precedes the tensor data in one GGUF file, as views of its bytes.
struct GgufHeader {
  std::span<const std::byte> bytes;                     ///< From the signature to the end of the tensor table.
  std::vector<std::span<const std::byte>> raw_entries;  ///< Each key with its type and value, in file order.
  Metadata metadata;
  std::vector<GgufTensorInfo> tensors;  ///< In file order.
  size_t alignment = 0;

  size_t padded(size_t size) const { return (size + alignment - 1) / alignment * alignment; }
  size_t data_offset() const { return padded(bytes.size()); }
};

/// Reads version 2 or 3. `file` may end anywhere after the header.
GgufHeader read_gguf_header(std::span<const std::byte> file, std::string_view origin);

}  // namespace lowbit

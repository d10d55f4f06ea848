#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "io/tensor.h"

namespace lowbit {

/// The limit also applies to the total over a model's shards, since any number of names can lead to one file.
inline constexpr size_t kMaxSafetensorsHeader = size_t{16} << 20;

/// The file is a 64-bit length, a JSON object of that many bytes, then the data. This is that object's text.
std::string_view safetensors_header(std::span<const std::byte> file, std::string_view origin);

/// The tensors of one safetensors file, as views of its bytes. Only F32, F16 and BF16 are given a format.
std::vector<Tensor> read_safetensors(std::span<const std::byte> file, std::string_view origin);

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "io/tensor.h"

namespace lowbit {

/// The tensors of one safetensors file, as views of its bytes. Only F32, F16 and BF16 are given a format.
std::vector<Tensor> read_safetensors(std::span<const std::byte> file, std::string_view origin);

}  // namespace lowbit

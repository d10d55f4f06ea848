#pragma once

#include <cstddef>
#include <cstdint>

namespace lowbit {

/// Bit i stands for Model::adapters()[i].
using AdapterMask = uint64_t;
inline constexpr size_t kMostAdapters = 64;

}  // namespace lowbit

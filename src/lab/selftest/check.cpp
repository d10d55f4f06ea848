#include "lab/selftest/check.h"

#include <bit>
#include <cstdint>

#include <fmt/format.h>

namespace lowbit {

std::string first_difference(std::span<const float> actual, std::span<const float> expected, size_t columns) {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::bit_cast<uint32_t>(actual[i]) == std::bit_cast<uint32_t>(expected[i])) continue;
    return fmt::format("result [{}][{}] is {}, not {}", i / columns, i % columns, actual[i], expected[i]);
  }
  return "";
}

}  // namespace lowbit

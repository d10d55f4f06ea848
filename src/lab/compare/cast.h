#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <vector>

#include "formats/format.h"
#include "lab/compare/noise.h"

namespace lowbit {

struct CastResult {
  std::vector<size_t> shape;
  size_t values = 0;
  size_t bytes = 0;  ///< In the format, with scales and padding.
  Noise noise{};
  double largest_error = 0;
};

/// Rounds an .npy array through a format, with blocks along its last axis, holding one row at a time.
/// A value that is not finite, before or after, is an Error that gives its index.
CastResult cast_array(const std::filesystem::path& input, const Format& format,
                      const std::optional<std::filesystem::path>& output);

}  // namespace lowbit

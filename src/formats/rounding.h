#pragma once

#include <cstddef>
#include <optional>

#include "formats/format.h"
#include "formats/magnitude.h"

namespace lowbit {

/// Lowered rows have a scale for each stretch of this many values, the shortest that any format gives one.
inline constexpr size_t kLoweredSpan = 16;

/// Rounds rows of any length through a format. An output may be the same array as the input.
struct Rounding {
  const Format* format = nullptr;
  /// For a format with row scales: the one to use in place of each row's own.
  std::optional<float> row_scale{};

  /// The rounding of a whole tensor with this largest magnitude.
  static Rounding of_tensor(const Format& format, float largest);

  void encode(const float* values, size_t count, std::byte* row) const;

  /// A row that holds a NaN or an infinity becomes all NaN, which saturating would hide.
  void round(const float* values, size_t count, float* rounded) const;

  /// Whether a row is integers within ±127 times scales, which is what `lower` needs.
  bool lowers_to_integers() const;
  /// The values under one of those scales; 0 for all of the row.
  size_t scale_span() const;
  /// `round`, as those integers and a scale for each kLoweredSpan of them.
  void lower(const float* values, size_t count, float* integers, float* scales) const;

  friend bool operator==(const Rounding&, const Rounding&) = default;
};

}  // namespace lowbit

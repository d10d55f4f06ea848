#pragma once

#include <cstddef>
#include <optional>

#include "formats/format.h"
#include "formats/magnitude.h"

namespace lowbit {

/// `Rounding::lower` writes one scale per this many values, the smallest scale block of any format.
inline constexpr size_t kLoweredSpan = 16;

/// Fake quantization: encodes rows of any length in a format and decodes them. An output may alias the input.
struct Rounding {
  const Format* format = nullptr;
  /// For a format with row scales: a fixed scale to use in place of each row's own.
  std::optional<float> row_scale{};

  /// The rounding of a whole tensor with this largest magnitude.
  static Rounding of_tensor(const Format& format, float largest);

  void encode(const float* values, size_t count, std::byte* row) const;

  /// Quantizes and dequantizes. A row with a NaN or an infinity becomes all NaN, since saturating would hide it.
  void round(const float* values, size_t count, float* rounded) const;

  /// Whether a row is integers within ±127 times scales, which is what `lower` needs.
  bool lowers_to_integers() const;
  /// The number of values that share a scale; 0 for the whole row.
  size_t scale_span() const;
  /// Like `round`, but writes the result as integers[count] and scales[ceil(count / kLoweredSpan)].
  void lower(const float* values, size_t count, float* integers, float* scales) const;

  friend bool operator==(const Rounding&, const Rounding&) = default;
};

}  // namespace lowbit

#pragma once

#include <algorithm>
#include <vector>

#include "formats/catalog.h"

namespace lowbit {

using Floats = std::vector<float>;
using Bytes = std::vector<std::byte>;

/// These suit only weights that were trained for them.
inline std::vector<const Format*> trit_formats() {
  return {&formats::kTQ1_0, &formats::kTQ2_0,  &formats::kQ1_0, &formats::kQ2_0,   &formats::kQ2_0By128,
          &formats::kPQ2_0, &formats::kPTQ1_0, &formats::kI2_S, &formats::kTernary};
}

/// Those that suit any values, and round them a block at a time.
inline std::vector<const Format*> block_formats() {
  std::vector<const Format*> found;
  for (const Format* format : writable_formats()) {
    if (!format->is_float() && format->suits_activations()) found.push_back(format);
  }
  return found;
}

/// Of those, the ones that only GGUF defines.
inline std::vector<const Format*> gguf_integer_formats() {
  std::vector<const Format*> found = block_formats();
  std::erase_if(found, [](const Format* format) { return format->pads_rows; });
  return found;
}

inline Bytes encoded(const Format& format, const Floats& values) {
  Bytes bytes(format.bytes_for(values.size()));
  format.encode(values.data(), values.size(), bytes.data());
  return bytes;
}

inline Floats decoded(const Format& format, const Bytes& bytes) {
  Floats values((bytes.size() - format.row_header_bytes) / format.block_bytes * format.block_values);
  format.decode(bytes.data(), values.size(), values.data());
  return values;
}

inline Floats rounded(const Format& format, const Floats& values) {
  Floats result(values.size());
  format.decode(encoded(format, values).data(), result.size(), result.data());
  return result;
}

/// The squared error as a share of the sum of squares.
inline double relative_error(const Floats& exact, const Floats& approximate) {
  double error = 0;
  double total = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    const double value = exact[i];
    error += (value - approximate[i]) * (value - approximate[i]);
    total += value * value;
  }
  return error / total;
}

}  // namespace lowbit

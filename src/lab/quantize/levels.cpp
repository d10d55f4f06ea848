#include "lab/quantize/levels.h"

#include <cmath>

#include "layout/group.h"

namespace lowbit {

Levels::Levels(const Format& format) {
  const Encoding& encoding = *format.encoding;
  // Only GGUF's integers of under 8 bits use the extra negative code, such as -8. The plain integer formats may share
  // their encodings, and are told apart by `pads_rows`.
  const bool is_symmetric = encoding.codes.zero == 128 || (encoding.codes.zero != 0 && format.pads_rows);
  for (int code = is_symmetric ? 1 : 0; code < 1 << (encoding.codes.low_bits + encoding.codes.high_bits); ++code) {
    const Level level{level_of(encoding, code), static_cast<uint8_t>(code)};
    const bool is_new = std::ranges::count(ascending_, level.value, &Level::value) == 0;
    if (std::isfinite(level.value) && is_new) ascending_.push_back(level);
  }
  std::ranges::sort(ascending_, {}, &Level::value);
  if (is_minifloat(encoding.element)) return;
  lowest_ = lowest();
  last_half_ = 2 * (highest() - lowest());
  for (int half = 0; half <= static_cast<int>(last_half_); ++half) {
    by_halves_.push_back(search(lowest_ + static_cast<float>(half) / 2 + 0.25F));
  }
}

const Levels::Level& Levels::search(float value) const {
  const Level* below = ascending_.data();
  for (size_t count = ascending_.size() - 1; count > 1; count -= count / 2) {
    below += below[count / 2].value <= value ? count / 2 : 0;
  }
  return below[value - below[0].value > below[1].value - value ? 1 : 0];
}

}  // namespace lowbit

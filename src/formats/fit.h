#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/float16.h"
#include "formats/line_search.h"

namespace lowbit::formats {

inline uint16_t f16_nearest(float value) {
  return f32_to_f16(std::clamp(value, -kLargestF16, kLargestF16));
}

/// Rounds away from zero to an f16, saturating at the largest finite one. Rounding a shared scale toward zero would
/// clip its weights, and near f16's denormals lose them all.
inline uint16_t f16_covering(float value) {
  const uint16_t half = f16_nearest(value);
  return half + (std::abs(f16_to_f32(half)) < std::min(std::abs(value), kLargestF16) ? 1 : 0);
}

/// Quantizes a group that has sub-groups, such as the super-block of a K-quant.
template <const Encoding& E>
class NestedFit {
 public:
  NestedFit(const float* values, Group& group) : group_(group) {
    for (size_t i = 0; i < kSubGroups; ++i) {
      searches_[i].load(values + i * E.sub_group);
      ideals_[i] = searches_[i].best_line();
    }
  }

  void write() {
    group_.scale = shared_factor(&ScaleOffset::scale);
    group_.offset = shared_factor(&ScaleOffset::offset);
    const ScaleOffset step{f16_to_f32(group_.scale), f16_to_f32(group_.offset)};
    for (size_t i = 0; i < kSubGroups; ++i) {
      searches_[i].write_codes(choose_sub_codes(i, step), group_.codes + i * E.sub_group);
    }
  }

 private:
  static constexpr size_t kSubGroups = E.group / E.sub_group;
  static constexpr int kZero = E.sub_codes.zero;
  /// The largest sub-scale. Signed ones span [-zero, zero - 1], even if their planes have bits to spare.
  static constexpr int kHighest = kZero != 0 ? kZero - 1 : (1 << (E.sub_codes.low_bits + E.sub_codes.high_bits)) - 1;

  /// The group's f16 scale or offset, chosen so that the largest ideal one maps to the extreme sub-code.
  uint16_t shared_factor(float ScaleOffset::* part) const {
    float extreme = 0;
    for (const ScaleOffset& ideal : ideals_) {
      if (std::abs(ideal.*part) > std::abs(extreme)) extreme = ideal.*part;
    }
    return f16_covering(extreme / (kZero != 0 ? -kZero : kHighest));
  }

  /// floor(ideal / step), clamped so that it and the next integer both have a sub-code.
  static int multiple_below(float ideal, float step) {
    return static_cast<int>(std::clamp<float>(ideal * inverse_or_zero(step) + kZero, 0, kZero + kHighest - 1)) - kZero;
  }

  /// Tries the sub-codes on both sides of the ideal scale and offset, stores the best, and returns their ScaleOffset.
  ScaleOffset choose_sub_codes(size_t index, ScaleOffset step) {
    const int first_scale = multiple_below(ideals_[index].scale, step.scale);
    const int first_offset = multiple_below(ideals_[index].offset, step.offset);
    ScaleOffset best;
    double least = std::numeric_limits<double>::infinity();
    for (int scale = first_scale; scale <= first_scale + 1; ++scale) {
      for (int offset = first_offset; offset <= first_offset + (E.has_offset ? 1 : 0); ++offset) {
        const ScaleOffset line{step.scale * static_cast<float>(scale), step.offset * static_cast<float>(offset)};
        const double cost = searches_[index].cost(line);
        if (cost >= least) continue;
        least = cost;
        best = line;
        group_.sub_codes[index] = scale + kZero;
        if constexpr (E.has_offset) group_.sub_codes[kSubGroups + index] = offset + kZero;
      }
    }
    return best;
  }

  Group& group_;
  std::array<LineSearch<E>, kSubGroups> searches_;
  std::array<ScaleOffset, kSubGroups> ideals_;
};

/// Quantizes one group of any integer encoding for least squared error: finds the ideal scale and offset of each
/// sub-group, rounds those to what the encoding can store, and only then rounds the weights.
template <const Encoding& E>
void fit(const float* values, Group& group) {
  if constexpr (E.sub_group != 0) {
    NestedFit<E>(values, group).write();
  } else {
    LineSearch<E> search;
    search.load(values);
    const ScaleOffset ideal = search.best_line();
    group.scale = f16_nearest(ideal.scale);
    group.offset = f16_nearest(ideal.offset);
    search.write_codes({f16_to_f32(group.scale), f16_to_f32(group.offset)}, group.codes);
  }
}

}  // namespace lowbit::formats

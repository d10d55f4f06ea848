#include "lab/quantize/scale_search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/float16.h"
#include "formats/bounded.h"
#include "layout/group.h"
#include "layout/minifloat.h"

namespace lowbit {
namespace {

/// Consecutive weights of a row.
struct Stretch {
  const Levels& levels;
  std::span<const float> values;
  const float* importance;

  /// The sub-range [first, first + count), clipped to this one.
  Stretch part(size_t first, size_t count) const {
    first = std::min(first, values.size());
    return {levels, values.subspan(first, std::min(count, values.size() - first)), importance + first};
  }

  float cost(ScaleOffset line) const {
    const float inverse = line.scale != 0 ? 1 / line.scale : 0;
    float sum = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      const float value = values[i] - line.offset;
      const float error = levels.nearest(value * inverse).value * line.scale - value;
      sum += importance[i] * error * error;
    }
    return sum;
  }
};

/// Keeps the choice of least cost, and the first of any ties.
template <class Choice>
struct Cheapest {
  Choice choice;
  float cost = std::numeric_limits<float>::infinity();

  void offer(Choice other, float other_cost) {
    if (other_cost < cost) *this = {other, other_cost};
  }
};

/// Searches for the best clipping, which gains much when a whole row has one scale.
float clipped_row_scale(const Stretch& row, const RowScale& definition) {
  const float unclipped = definition.scale_for(largest_magnitude(row.values.data(), row.values.size()));
  Cheapest<float> best{unclipped};
  for (int sixteenths = 16; sixteenths >= 4; --sixteenths) {
    const float scale = unclipped * static_cast<float>(sixteenths) / 16;
    best.offer(scale, row.cost({scale}));
  }
  return best.choice;
}

/// Tries scales that map the largest weight to, or near, the lowest or the highest level.
void search_f16_scale(const Stretch& block, Group& group) {
  constexpr int kSteps = 4;
  constexpr float kStep = 0.035F;
  const float extreme = std::ranges::max(block.values, {}, [](float value) { return std::abs(value); });
  Cheapest<uint16_t> best{static_cast<uint16_t>(group.scale)};
  best.offer(best.choice, block.cost({f16_to_f32(best.choice)}));
  for (const float end : {block.levels.lowest(), block.levels.highest()}) {
    for (int step = -kSteps; step <= kSteps; ++step) {
      const float scale = extreme / end * (1 + kStep * static_cast<float>(step));
      const uint16_t half = f32_to_f16(std::clamp(scale, -formats::kLargestF16, formats::kLargestF16));
      best.offer(half, block.cost({f16_to_f32(half)}));
    }
    if (block.levels.lowest() == -block.levels.highest()) break;
  }
  group.scale = best.choice;
}

/// How far below and above a scale's code to search, and the largest valid code.
struct CodeReach {
  int below;
  int above;
  int last;
};

/// The one-byte scale code of least `cost` around `own`, the format's own choice.
template <class Cost>
uint8_t search_byte(int own, CodeReach reach, const Cost& cost) {
  Cheapest<int> best{own};
  best.offer(own, cost(own));
  for (int code = std::max(own - reach.below, 0); code <= std::min(own + reach.above, reach.last); ++code) {
    if (code != own) best.offer(code, cost(code));
  }
  return best.choice;
}

void search_sub_scales(const Stretch& block, const Encoding& encoding, Group& group) {
  const Planes& planes = encoding.sub_codes;
  const int last = planes.zero != 0 ? 2 * planes.zero - 1 : (1 << (planes.low_bits + planes.high_bits)) - 1;
  for (int first = 0; first < encoding.group; first += encoding.sub_group) {
    uint8_t& sub_code = group.sub_codes[first / encoding.sub_group];
    sub_code = search_byte(sub_code, {.below = 3, .above = 3, .last = last}, [&](int code) {
      sub_code = code;
      return block.part(first, encoding.sub_group).cost(scale_offset_at(encoding, group, first));
    });
  }
}

/// Searches the one-byte scales of MX and NVFP4.
void search_byte_scales(const Stretch& block, const Encoding& encoding, float row_scale, CodeReach reach,
                        Group& group) {
  for (int first = 0, shift = 0; first < encoding.group; first += scale_span(encoding), shift += 8) {
    const auto set = [&](uint32_t code) { group.scale = (group.scale & ~(0xFFU << shift)) | code << shift; };
    const auto cost = [&](int code) {
      set(code);
      return block.part(first, scale_span(encoding)).cost({scale_offset_at(encoding, group, first).scale * row_scale});
    };
    const auto own = static_cast<int>(group.scale >> shift & 0xFF);
    set(search_byte(own, reach, cost));
  }
}

/// The best doubling bits under one scale, as `Group::scale` has them.
Cheapest<uint32_t> search_hif4_shifts(const Stretch& block, uint32_t code) {
  const float unit = e6m2_value(code) * power_of_two(encodings::kHif4.scale_exponent);
  Cheapest<uint32_t> total{code << 24, 0};
  for (size_t eight = 0; eight < 8; ++eight) {
    std::array<std::array<float, 3>, 2> costs{};
    for (size_t quad = 0; quad < 2; ++quad) {
      for (int shift = 0; shift < 3; ++shift) {
        costs[quad][shift] = block.part(8 * eight + 4 * quad, 4).cost({unit * power_of_two(shift)});
      }
    }
    Cheapest<uint32_t> best{0};
    for (uint32_t bits = 0; bits < 8; ++bits) {
      best.offer(bits, costs[0][hif4_shift(bits, 0)] + costs[1][hif4_shift(bits, 1)]);
    }
    total.choice |= best.choice << (3 * eight);
    total.cost += best.cost;
  }
  return total;
}

void search_hif4_scales(const Stretch& block, Group& group) {
  Cheapest<uint32_t> best{group.scale};
  const auto own = static_cast<int>(group.scale >> 24);
  for (int code = std::max(own - 1, 0); code <= std::min(own + 1, 0xFE); ++code) {
    const Cheapest<uint32_t> shifts = search_hif4_shifts(block, code);
    best.offer(shifts.choice, shifts.cost);
  }
  group.scale = best.choice;
}

void search_block(const Stretch& block, const Encoding& encoding, float row_scale, Group& group) {
  if (encoding.sub_group != 0) return search_sub_scales(block, encoding, group);
  switch (encoding.scale) {
    case ScaleType::f16:
      if (!encoding.has_offset) search_f16_scale(block, group);
      break;
    case ScaleType::e8m0:
      search_byte_scales(block, encoding, row_scale, {.below = 1, .above = 1, .last = 0xFE}, group);
      break;
    case ScaleType::e4m3:
      // NVFP4 often does best with its largest weight at 4 instead of 6, five codes up.
      search_byte_scales(block, encoding, row_scale, {.below = 2, .above = 6, .last = kE4M3Shape.largest_code}, group);
      break;
    case ScaleType::hif4:
      search_hif4_scales(block, group);
      break;
    case ScaleType::none:
      break;
  }
}

}  // namespace

void search_scales(const Rounding& rounding, const Levels& levels, std::span<const float> values,
                   std::span<const float> importance, std::byte* row) {
  const Format& format = *rounding.format;
  const Encoding& encoding = *format.encoding;
  const Stretch whole{levels, values, importance.data()};
  if (encoding.scale == ScaleType::none && encoding.element == Element::integer) {
    format.row_scale.encode(values.data(), values.size(), clipped_row_scale(whole, format.row_scale), row);
    return;
  }
  rounding.encode(values.data(), values.size(), row);
  if (encoding.scale == ScaleType::none) return;

  float row_scale = 1;
  std::memcpy(&row_scale, row, format.row_header_bytes);
  std::byte* block = row + format.row_header_bytes;
  Group group;
  for (size_t first = 0; first < values.size(); first += format.block_values, block += format.block_bytes) {
    format.lower(block, group);
    search_block(whole.part(first, format.block_values), encoding, row_scale, group);
    format.raise(group, block);
  }
}

}  // namespace lowbit

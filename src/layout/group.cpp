#include "layout/group.h"

#include <array>
#include <cmath>

#include "base/float16.h"
#include "layout/minifloat.h"

namespace lowbit {
namespace {

constexpr auto values_of(Element element) {
  std::array<float, 256> values{};
  for (size_t code = 0; code < values.size(); ++code) values[code] = minifloat_value(element, code);
  return values;
}

const float* minifloat_table(Element element) {
  static constexpr std::array<float, 256> kTables[] = {values_of(Element::e4m3), values_of(Element::e5m2),
                                                       values_of(Element::hif8)};
  return kTables[static_cast<int>(element) - static_cast<int>(Element::e4m3)].data();
}

float stored_scale(ScaleType type, uint32_t bits, int index) {
  switch (type) {
    case ScaleType::f16:
      return f16_to_f32(bits);
    case ScaleType::e8m0:
      return e8m0_value(bits);
    case ScaleType::e4m3:
      return minifloat_table(Element::e4m3)[bits >> (index / 16 * 8) & 0xFF];
    case ScaleType::hif4:
      return e6m2_value(bits >> 24);
    case ScaleType::none:
      break;
  }
  return 1;
}

}  // namespace

Group expand_group(const Encoding& encoding, const Group& group) {
  const Codebook& codebook = encoding.codebook;
  Group expanded{};
  expanded.scale = group.scale;
  for (int first = 0, i = 0; first < encoding.group; first += encoding.expands_to->sub_group) {
    expanded.sub_codes[i++] = static_cast<uint8_t>(2 * group.sub_codes[first / encoding.sub_group] + 1);
  }
  for (int i = 0, weight = 0; i < index_count(encoding); ++i) {
    const int high = codebook.high_bits == 0 ? 0 : group.codes[kIndexHighAt + i];
    const uint32_t entry = codebook.entries[group.codes[kIndexLowAt + i] | high << 8];
    for (int j = 0; j < codebook.entry_size; ++j, ++weight) {
      const uint32_t sign = codebook.has_signs ? group.codes[kSignsAt + weight / 8] >> (weight % 8) & 1 : 0;
      expanded.codes[weight] = static_cast<uint8_t>((entry >> (j % 4 * 8 + j / 4 * 4) & 15) | sign << 3);
    }
  }
  return expanded;
}

float level_of(const Encoding& encoding, uint8_t code) {
  if (is_minifloat(encoding.element)) return minifloat_table(encoding.element)[code];
  return static_cast<float>(encoding.table != nullptr ? encoding.table[code] : code - encoding.codes.zero);
}

int shift_at(const Encoding& encoding, const Group& group, int index) {
  return encoding.scale == ScaleType::hif4 ? hif4_shift(group.scale >> (index / 8 * 3), index / 4) : 0;
}

ScaleOffset scale_offset_at(const Encoding& encoding, const Group& group, int index) {
  ScaleOffset line{stored_scale(encoding.scale, group.scale, index) * power_of_two(encoding.scale_exponent),
                   encoding.has_offset ? f16_to_f32(group.offset) : 0};
  if (encoding.sub_group == 0) return line;
  const uint8_t* sub_code = group.sub_codes + index / encoding.sub_group;
  line.scale *= static_cast<float>(*sub_code - encoding.sub_codes.zero);
  if (encoding.has_offset) {
    const int sub_groups = encoding.group / encoding.sub_group;
    line.offset *= static_cast<float>(sub_code[sub_groups] - encoding.sub_codes.zero);
  }
  return line;
}

void decode_levels(const Encoding& encoding, const Group& group, float* __restrict levels) {
  const int count = encoding.group;
  if (is_minifloat(encoding.element)) {
    const float* table = minifloat_table(encoding.element);
    for (int i = 0; i < count; ++i) levels[i] = table[group.codes[i]];
  } else if (encoding.table != nullptr) {
    for (int i = 0; i < count; ++i) levels[i] = encoding.table[group.codes[i]];
  } else {
    for (int i = 0; i < count; ++i) levels[i] = static_cast<float>(group.codes[i] - encoding.codes.zero);
  }
  for (int first = 0; first < count && encoding.scale == ScaleType::hif4; first += 4) {
    const auto factor = static_cast<float>(1 << shift_at(encoding, group, first));
    for (int i = first; i < first + 4; ++i) levels[i] *= factor;
  }
}

void decode_group(const Encoding& encoding, const Group& group, float* __restrict values, float row_scale) {
  if (index_count(encoding) != 0)
    return decode_group(*encoding.expands_to, expand_group(encoding, group), values, row_scale);
  decode_levels(encoding, group, values);
  const int span = encoding.sub_group != 0 ? encoding.sub_group : scale_span(encoding);
  for (int first = 0; first < encoding.group; first += span) {
    const ScaleOffset line = scale_offset_at(encoding, group, first);
    const float scale = line.scale * row_scale;
    for (int i = first; i < first + span; ++i) values[i] *= scale;
    if (!encoding.has_offset) continue;
    for (int i = first; i < first + span; ++i) values[i] += line.offset;
  }
}

bool is_finite(const Encoding& encoding, const Group& group) {
  bool finite = !encoding.has_offset || std::isfinite(f16_to_f32(group.offset));
  for (int first = 0, span = scale_span(encoding); first < encoding.group; first += span) {
    finite &= std::isfinite(stored_scale(encoding.scale, group.scale, first));
  }
  if (!is_minifloat(encoding.element)) return finite;
  const float* table = minifloat_table(encoding.element);
  for (int i = 0; i < encoding.group; ++i) finite &= std::isfinite(table[group.codes[i]]);
  return finite;
}

}  // namespace lowbit

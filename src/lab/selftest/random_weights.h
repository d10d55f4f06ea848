#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "base/float16.h"
#include "base/memory.h"
#include "layout/group.h"
#include "layout/packer.h"
#include "layout/ternary_packer.h"

/// Seeded data for `selftest`, the unit tests and the benchmarks. A seed gives the same data on every platform.
namespace lowbit {

inline std::mt19937 seeded_random() {
  return std::mt19937(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
}

inline std::vector<float> random_floats(size_t count, std::mt19937& random, float size = 1) {
  std::vector<float> values(count);
  for (float& value : values) value = size * (static_cast<float>(random() % 20001) / 10000 - 1);
  return values;
}

/// Extreme codes find the overflows that bell-shaped data misses.
enum class Codes { random, lowest, highest };

/// The bits of a small, finite scale. Now and then it is the type's smallest.
inline uint32_t random_scale(ScaleType type, std::mt19937& random) {
  const uint32_t bits = random();
  const bool least = bits % 61 == 0;
  switch (type) {
    case ScaleType::f16:
      return f32_to_f16(random_floats(1, random, 0.01F)[0]);
    case ScaleType::e8m0:
      return least ? 0 : 110 + bits % 8;
    case ScaleType::e4m3:
      return bits & 0x3F3F3F3F;
    case ScaleType::hif4:
      return (least ? 0 : 160 + (bits >> 28)) << 24 | (bits & 0xFFFFFF);
    case ScaleType::none:
      break;
  }
  return 0;
}

inline Group random_group(const Encoding& encoding, std::mt19937& random, Codes codes = Codes::random) {
  const auto code = [&](const Planes& planes) {
    const uint32_t highest = (1U << (planes.low_bits + planes.high_bits)) - 1;
    return static_cast<uint8_t>(codes == Codes::random ? random() & highest : codes == Codes::lowest ? 0 : highest);
  };
  Group group{};
  for (int i = 0; i < encoding.group; ++i) group.codes[i] = code(encoding.codes) & (code_count(encoding) - 1);
  for (int i = 0; i < sub_code_count(encoding); ++i) group.sub_codes[i] = code(encoding.sub_codes);
  for (int i = 0; i < encoding.group; ++i) {
    while (!std::isfinite(level_of(encoding, group.codes[i]))) --group.codes[i];
  }
  for (int i = 0; i < index_count(encoding); ++i) {
    group.codes[kIndexLowAt + i] = code({8});
    group.codes[kIndexHighAt + i] = code({encoding.codebook.high_bits});
  }
  for (int i = 0; i < encoding.group / 8 && encoding.codebook.has_signs; ++i) group.codes[kSignsAt + i] = code({8});
  group.scale = random_scale(encoding.scale, random);
  group.offset = encoding.has_offset ? random_scale(ScaleType::f16, random) : 0;
  if (encoding.scale == ScaleType::hif4 && codes != Codes::random) group.scale |= 0xFFFFFF;
  return group;
}

/// A matrix of one encoding, in plain form.
struct RandomWeights {
  const Encoding& encoding;
  size_t outputs;
  size_t inputs;
  std::vector<Group> groups;        ///< For grouped encodings. A partial last group has random padding.
  std::vector<std::byte> elements;  ///< The unpacked rows of float and ternary encodings.
  std::vector<float> values;

  RandomWeights(const Encoding& of, size_t rows, size_t columns, std::mt19937& random, Codes codes = Codes::random)
      : encoding(of), outputs(rows), inputs(columns), values(random_floats(rows * columns, random)) {
    if (is_grouped(encoding.element)) {
      float decoded[kLargestGroup];
      for (size_t at = 0; at < values.size();) {
        groups.push_back(random_group(encoding, random, codes));
        decode_group(encoding, groups.back(), decoded);
        const size_t count = std::min<size_t>(encoding.group, inputs - at % inputs);
        std::copy_n(decoded, count, &values[at]);
        at += count;
      }
      if (encoding.trellis.bits != 0) decode_trellises();
      return;
    }
    if (encoding.element == Element::trit) {
      make_trits(random, codes);
      return;
    }
    const size_t size = encoding.element == Element::f32 ? 4 : 2;
    elements.resize(values.size() * size);
    for (size_t i = 0; i < values.size(); ++i) {
      const uint16_t half = encoding.element == Element::f16 ? f32_to_f16(values[i]) : f32_to_bf16(values[i]);
      if (size == 2) values[i] = encoding.element == Element::f16 ? f16_to_f32(half) : bf16_to_f32(half);
      std::memcpy(&elements[i * size], size == 2 ? static_cast<const void*>(&half) : &values[i], size);
    }
  }

  /// The values are the integers, as a kernel meets them, and are not rotated back.
  void decode_trellises() {
    const size_t per_row = groups.size() / outputs;
    std::vector<uint8_t> codes(per_row * encoding.group);
    std::vector<int8_t> integers(codes.size());
    for (size_t row = 0; row < outputs; ++row) {
      for (size_t g = 0; g < per_row; ++g)
        std::copy_n(groups[row * per_row + g].codes, encoding.group, &codes[g * encoding.group]);
      decode_trellis(encoding.trellis, codes.data(), codes.size(), integers.data());
      std::copy_n(integers.begin(), inputs, &values[row * inputs]);
    }
  }

  void make_trits(std::mt19937& random, Codes codes) {
    for (size_t row = 0; row < outputs; ++row) {
      const float scale = random_floats(1, random)[0];
      elements.resize(elements.size() + sizeof scale);
      std::memcpy(&elements[elements.size() - sizeof scale], &scale, sizeof scale);
      for (size_t i = 0; i < inputs; ++i) {
        const int code = codes == Codes::random ? static_cast<int>(random() % 3) : codes == Codes::lowest ? 0 : 2;
        elements.push_back(static_cast<std::byte>(code));
        values[row * inputs + i] = scale * static_cast<float>(code - 1);
      }
    }
  }

  const std::byte* plain_row(size_t row) const { return &elements[row * (elements.size() / outputs)]; }

  Buffer pack(const Layout& layout) const {
    Buffer tiles(layout.bytes(outputs, inputs));
    const size_t per_row = layout.tiles(inputs);
    for (size_t row = 0; row < outputs; ++row) {
      std::byte* strip = tiles.data() + row / layout.tile_rows * layout.strip_bytes(inputs);
      if (groups.empty()) {
        const auto pack_row = encoding.element == Element::trit ? pack_trits : pack_floats;
        pack_row(layout, plain_row(row), inputs, row % layout.tile_rows, strip);
        continue;
      }
      for (size_t g = 0; g < per_row; ++g) {
        pack_group(layout, groups[row * per_row + g], row % layout.tile_rows, strip + g * layout.tile_bytes());
      }
    }
    return tiles;
  }
};

}  // namespace lowbit

#include "layout/ternary_packer.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

namespace lowbit {
namespace {

using Trits = std::array<uint8_t, kRun>;
/// One row's part of a tile, before it is interleaved.
using Bytes = std::array<uint8_t, 8>;

struct Codes {
  static constexpr size_t kUnit = kQuad;

  static Bytes pack(const Trits& trits) {
    Bytes bytes{};
    for (size_t i = 0; i < 8; ++i) {
      const uint8_t* codes = &trits[i / 4 * 16 + i % 4];
      bytes[i] = codes[0] | codes[4] << 2 | codes[8] << 4 | codes[12] << 6;
    }
    return bytes;
  }
  static int unpack(const Bytes& bytes, size_t i) { return bytes[i / 16 * 4 + i % 4] >> (i / 4 % 4 * 2) & 3; }
};

struct BitPlanes {
  static constexpr size_t kUnit = 4;

  static Bytes pack(const Trits& trits) {
    Bytes bytes{};
    for (size_t byte = 0; byte < 4; ++byte) {
      for (size_t bit = 0; bit < 8; ++bit) {
        bytes[byte] |= (trits[8 * byte + bit] != 1 ? 1 : 0) << bit;
        bytes[4 + byte] |= (trits[8 * byte + bit] == 0 ? 1 : 0) << bit;
      }
    }
    return bytes;
  }
  static int unpack(const Bytes& bytes, size_t i) {
    return (bytes[i / 8] >> i % 8 & 1) == 0 ? 1 : (bytes[4 + i / 8] >> i % 8 & 1) == 0 ? 2 : 0;
  }
};

int nibble(const Bytes& bytes, size_t index) {
  return bytes[index / 2] >> (index % 2 * 4) & 15;
}

struct Pairs {
  static constexpr size_t kUnit = 1;

  static Bytes pack(const Trits& trits) {
    Bytes bytes{};
    for (size_t i = 0; i < 8; ++i) {
      bytes[i] = (3 * trits[4 * i] + trits[4 * i + 1]) | (3 * trits[4 * i + 2] + trits[4 * i + 3]) << 4;
    }
    return bytes;
  }
  static int unpack(const Bytes& bytes, size_t i) { return nibble(bytes, i / 2) / (i % 2 == 0 ? 3 : 1) % 3; }
};

struct Triples {
  static constexpr size_t kUnit = 1;
  static constexpr int kAllZero = 13;  // 111 in base 3.

  static Bytes pack(const Trits& trits) {
    Bytes bytes{};
    for (size_t j = 0; j < 8; ++j) {
      const int value = 9 * trits[3 * j] + 3 * trits[3 * j + 1] + trits[3 * j + 2] - kAllZero;
      bytes[j / 2] |= std::abs(value) << (j % 2 * 4);
      bytes[4] |= (value < 0 ? 1 : 0) << j;
    }
    return bytes;
  }
  static int unpack(const Bytes& bytes, size_t i) {
    constexpr int kPlaces[] = {9, 3, 1};
    const int magnitude = std::min(nibble(bytes, i / 3), kAllZero);
    return (kAllZero + ((bytes[4] >> i / 3 & 1) == 0 ? magnitude : -magnitude)) / kPlaces[i % 3] % 3;
  }
};

template <class Visit>
void with_packing(const Layout& layout, const Visit& visit) {
  if (layout.encoding->packing == TritPacking::codes) visit(Codes{});
  if (layout.encoding->packing == TritPacking::planes) visit(BitPlanes{});
  if (layout.encoding->packing == TritPacking::pairs) visit(Pairs{});
  if (layout.encoding->packing == TritPacking::triples) visit(Triples{});
}

}  // namespace

void pack_trits(const Layout& layout, const std::byte* plain, size_t inputs, size_t row, std::byte* strip) {
  std::memcpy(strip + row * sizeof(float), plain, sizeof(float));
  const size_t width = layout.encoding->group;
  const size_t rows = layout.tile_rows;
  const size_t row_bytes = layout.tile_bytes() / rows;
  with_packing(layout, [&]<class Packing>(Packing) {
    std::byte* unit = strip + layout.tiles_at() + row * Packing::kUnit;
    for (size_t first = 0; first < inputs; first += width) {
      Trits trits{};
      if (inputs - first >= kRun) {
        std::memcpy(trits.data(), plain + sizeof(float) + first, kRun);
      } else {
        trits.fill(1);
        std::memcpy(trits.data(), plain + sizeof(float) + first, inputs - first);
      }
      const Bytes bytes = Packing::pack(trits);
      for (size_t at = 0; at < row_bytes; at += Packing::kUnit, unit += rows * Packing::kUnit) {
        std::memcpy(unit, &bytes[at], Packing::kUnit);
      }
    }
  });
}

void unpack_trits(const Layout& layout, const std::byte* strip, size_t inputs, size_t row, std::byte* plain) {
  std::memcpy(plain, strip + row * sizeof(float), sizeof(float));
  const size_t width = layout.encoding->group;
  const size_t rows = layout.tile_rows;
  const size_t row_bytes = layout.tile_bytes() / rows;
  with_packing(layout, [&]<class Packing>(Packing) {
    const std::byte* unit = strip + layout.tiles_at() + row * Packing::kUnit;
    for (size_t first = 0; first < inputs; first += width) {
      Bytes bytes{};
      for (size_t at = 0; at < row_bytes; at += Packing::kUnit, unit += rows * Packing::kUnit) {
        std::memcpy(&bytes[at], unit, Packing::kUnit);
      }
      for (size_t i = 0; i < std::min(width, inputs - first); ++i) {
        plain[sizeof(float) + first + i] = static_cast<std::byte>(Packing::unpack(bytes, i));
      }
    }
  });
}

}  // namespace lowbit

#pragma once

#include "kernels/generic/caching.h"
#include "kernels/generic/unpack.h"

/// Looking up the indices of a codebook encoding. Each lane takes two scalar loads, its index and its entry, which is
/// faster than a gather instruction on the CPUs that have one. The rest is done a vector at a time.
namespace lowbit {
namespace {

template <class IndexOfLane, int... kLane>
LOWBIT_INLINE U32 gather(const uint32_t* entries, const IndexOfLane& index,
                         std::integer_sequence<int, kLane...> /*lanes*/) {
  return U32{entries[index(kLane)]...};
}

/// One tile of a codebook encoding, read as a tile of the encoding that it expands to.
template <const Encoding& kEncoding>
class CodebookTile {
 public:
  using Packed = PackedTile<kEncoding>;
  using Expanded = PackedTile<*kEncoding.expands_to>;

  /// Joins the high bits of the indices to their low bytes.
  LOWBIT_INLINE void open(const std::byte* bytes) {
    bytes_ = bytes;
    if constexpr (kHighBits != 0) {
      LOWBIT_ROLLED for (int first = 0; first < kIndexQuads; first += kRun / kQuad) {
        const std::byte* plane = bytes + kHighAt + first / 8 * kHighBits * kTileVectors * kVectorBytes;
        unroll<kRun / kQuad * kTileVectors>([&](auto i) LOWBIT_LAMBDA {
          const int quad = first + i / kTileVectors;
          const int v = i % kTileVectors;
          const auto low = load<U16>(word(Packed::kCodesAt, quad, v));
          const auto high = as<U16>(load_quad<Planes{kHighBits}, kRun, i / kTileVectors>(plane, v));
          store(joined_[quad][v][0], (low & 0xFF) | high << 8);
          store(joined_[quad][v][1], low >> 8 | (high & 0xFF00));
        });
      }
    }
  }

  /// Word `kWord` of a run's 4-bit codes, which holds the quads 2 * kWord and 2 * kWord + 1.
  template <int kWord>
  LOWBIT_INLINE U32 codes(int run, int v) const {
    U32 words{};
    if constexpr (kEncoding.codebook.entry_size == 8) {
      words = entries<kWord>(run, v);
    } else {
      words = entries<2 * kWord % kQuad>(2 * run + kWord / 2, v) |
              entries<2 * kWord % kQuad + 1>(2 * run + kWord / 2, v) << 4;
    }
    if constexpr (kEncoding.codebook.has_signs) words |= load<U32>(word(kSignsAt, run, v)) << (3 - kWord) & 0x88888888U;
    return words;
  }

  /// Writes the scales and sub-scales that start a tile of the expanded encoding.
  LOWBIT_INLINE void expand_scales(std::byte* to) const {
    constexpr int kCopies = kEncoding.sub_group / kEncoding.expands_to->sub_group;
    __builtin_memcpy(to, bytes_, Packed::kSubCodesAt);
    unroll<Expanded::kSubCodes / kQuad * kTileVectors>([&](auto i) LOWBIT_LAMBDA {
      constexpr int kQuadIndex = i / kTileVectors;
      U8 codes = Packed{bytes_}.template sub_codes<kQuadIndex / kCopies>(i % kTileVectors);
      if constexpr (kCopies == 2) {
        constexpr uint32_t kFirst = kQuadIndex % 2 * 2;
        codes = pick_bytes<kFirst, kFirst, kFirst + 1, kFirst + 1>(codes);
      }
      store(to + Expanded::kSubCodesAt + i * kVectorBytes, codes + codes + 1);
    });
  }

 private:
  static constexpr int kHighBits = kEncoding.codebook.high_bits;
  static constexpr int kIndexQuads = index_count(kEncoding) / kQuad;
  static constexpr size_t kHighAt = Packed::kLayout.index_high_at();
  static constexpr size_t kSignsAt = Packed::kLayout.signs_at();

  LOWBIT_INLINE const std::byte* word(size_t field_at, int index, int v) const {
    return bytes_ + field_at + (index * kTileVectors + v) * kVectorBytes;
  }

  /// For each row, the entry of index `kInQuad` in a quad of indices.
  template <int kInQuad>
  LOWBIT_INLINE U32 entries(int quad, int v) const {
    const auto index = [&](int lane) LOWBIT_LAMBDA -> size_t {
      if constexpr (kHighBits == 0) {
        return load<uint8_t>(word(Packed::kCodesAt, quad, v) + lane * kQuad + kInQuad);
      } else {
        return joined_[quad][v][kInQuad % 2][2 * lane + kInQuad / 2];
      }
    };
    return gather(kEncoding.codebook.entries, index, std::make_integer_sequence<int, kLanes>{});
  }

  const std::byte* bytes_;
  /// Whole indices: [quad][vector][even or odd place in the quad][two for each lane].
  alignas(kVectorBytes) uint16_t joined_[kHighBits == 0 ? 1 : kIndexQuads][kTileVectors][2][2 * kLanes];
};

template <const Encoding& kEncoding>
[[gnu::noinline]] void expand_tiles(const std::byte* __restrict tiles, size_t count, std::byte* __restrict expanded) {
  using Tile = CodebookTile<kEncoding>;
  constexpr int kRuns = kEncoding.group / kRun;
  constexpr size_t kPrefetchBytes = 4096;
  Tile tile;
  for (; count > 0; --count, tiles += Tile::Packed::kBytes, expanded += Tile::Expanded::kBytes) {
    tile.open(tiles);
    tile.expand_scales(expanded);
    LOWBIT_ROLLED for (int run = 0; run < kRuns; ++run) {
      constexpr size_t kShare = Tile::Packed::kBytes / kRuns;
      prefetch<kShare>(tiles + kPrefetchBytes + run * kShare);
      std::byte* words = expanded + Tile::Expanded::kCodesAt + run * Tile::Expanded::kRunBytes;
      LOWBIT_ROLLED for (int v = 0; v < kTileVectors; ++v) {
        unroll<4>([&](auto word) LOWBIT_LAMBDA {
          store(words + (word * kTileVectors + v) * kVectorBytes, tile.template codes<word>(run, v));
        });
      }
    }
  }
}

}  // namespace
}  // namespace lowbit

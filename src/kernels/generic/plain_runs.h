#pragma once

#include "kernels/generic/unpack.h"

/// Tiles in a form that is the same for every encoding, so that one copy of a kernel can serve them all.
namespace lowbit {
namespace {

/// 32 inputs of a tile of integers. A weight is `fma(integer, scale, offset)`.
struct PlainRun {
  static constexpr int kHalves = kRun / kFinestFold;
  static constexpr int kQuadsInHalf = kFinestFold / kQuad;

  U8 quads[kRun / kQuad][kTileVectors];
  FloatTile scales[kHalves];
  FloatTile offsets[kHalves];
};

template <const Encoding& kEncoding>
LOWBIT_INLINE void unpack_lines(const PackedTile<kEncoding>& tile, PlainRun* runs) {
  constexpr int kSubGroups = kEncoding.sub_group == 0 ? 0 : kEncoding.group / kEncoding.sub_group;
  FloatTile scales[PackedTile<kEncoding>::kScales];
  tile.load_scales(scales);
  LOWBIT_ROLLED for (int v = 0; v < kTileVectors; ++v) {
    unroll<kEncoding.group / kFinestFold>([&](auto half) LOWBIT_LAMBDA {
      F32 scale = scales[PackedTile<kEncoding>::kScales == 1 ? 0 : half][v];
      F32 offset{};
      if constexpr (kEncoding.has_offset) offset = tile.offset(v);
      if constexpr (kSubGroups != 0) {
        constexpr int kSub = half * kFinestFold / kEncoding.sub_group;
        scale *= to_float(tile.template sub_integer<kSub>(v));
        if constexpr (kEncoding.has_offset) offset *= to_float(tile.template sub_integer<kSubGroups + kSub>(v));
      }
      runs[half / 2].scales[half % 2][v] = scale;
      runs[half / 2].offsets[half % 2][v] = offset;
    });
  }
}

/// Unpacks one tile to PlainRuns. Row scales are not applied.
template <const Encoding& kEncoding>
[[gnu::noinline]] void unpack_plain(const std::byte* bytes, PlainRun* runs) {
  const PackedTile<kEncoding> tile{bytes};
  unpack_lines(tile, runs);
  LOWBIT_ROLLED for (int run = 0; run < kEncoding.group / kRun; ++run) {
    LOWBIT_ROLLED for (int v = 0; v < kTileVectors; ++v) {
      unroll<kRun / kQuad>([&](auto quad)
                               LOWBIT_LAMBDA { runs[run].quads[quad][v] = tile.template integers<quad>(run, v); });
    }
  }
}

/// Unpacks one tile of a product's strip. Row scales are applied only for ternary rows; the caller applies others.
template <const Encoding& kEncoding>
LOWBIT_INLINE void unpack_weights(const MatmulArgs& product, const std::byte* strip, const std::byte* tile,
                                  PlainRun* runs) {
  if constexpr (kEncoding.element == Element::trit) {
    unpack_plain<kBareTrits>(tile, runs);
    LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      runs->scales[0][v] = runs->scales[1][v] = row_scales<F32>(product, strip, v * kLanes);
    }
  } else {
    unpack_plain<kEncoding>(tile, runs);
  }
}

template <const Encoding& kEncoding>
struct MinifloatTile {
  static constexpr size_t kBytes = PackedTile<kEncoding>::kBytes;

  const std::byte* codes;
  FloatTile scales[1];

  LOWBIT_INLINE explicit MinifloatTile(const std::byte* bytes) : codes(bytes + PackedTile<kEncoding>::kCodesAt) {
    PackedTile<kEncoding>{bytes}.load_scales(scales);
  }

  /// Dequantizes the inputs `first` and `first + 1`.
  LOWBIT_INLINE void decode(int first, FloatTile* two) const {
    decode_minifloats<kEncoding.element>(codes + first * kTileRows, two);
    if constexpr (kEncoding.scale != ScaleType::none) {
      LOWBIT_UNROLL for (int i = 0; i < 2 * kTileVectors; ++i) two[i / 2][i % 2] *= scales[0][i % 2];
    }
  }
};

[[gnu::noinline]] inline void decode_runs(const PlainRun* runs, size_t count, FloatTile* weights) {
  for (const PlainRun* run = runs; run < runs + count; ++run) {
    for (int quad = 0; quad < kRun / kQuad; ++quad, weights += kQuad) {
      const int half = quad / PlainRun::kQuadsInHalf;
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const U8 integers = run->quads[quad][v];
        const F32 scale = run->scales[half][v];
        const F32 offset = run->offsets[half][v];
        LOWBIT_UNROLL for (int byte = 0; byte < kQuad; ++byte) weights[byte][v] =
            fma(byte_to_float(integers, byte), scale, offset);
      }
    }
  }
}

/// Dequantizes an integer or minifloat tile exactly, to weights[input][kTileRows]. Row scales are not applied.
template <const Encoding& kEncoding>
[[gnu::noinline]] void decode_tile(const std::byte* bytes, FloatTile* weights) {
  if constexpr (is_minifloat(kEncoding.element)) {
    const MinifloatTile<kEncoding> tile(bytes);
    LOWBIT_ROLLED for (int k = 0; k < kRun; k += 2) tile.decode(k, weights + k);
  } else {
    PlainRun runs[kEncoding.group / kRun];
    unpack_plain<kEncoding>(bytes, runs);
    decode_runs(runs, kEncoding.group / kRun, weights);
  }
}

}  // namespace
}  // namespace lowbit

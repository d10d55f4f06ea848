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

  LOWBIT_INLINE F32 weight(int quad, int byte, int v) const {
    return fma(byte_to_float(quads[quad][v], byte), scales[quad / kQuadsInHalf][v], offsets[quad / kQuadsInHalf][v]);
  }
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

/// One tile, without the scales of whole rows.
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

[[gnu::noinline]] inline void scale_runs(PlainRun* runs, size_t count, const std::byte* row_scales, float factor) {
  for (int v = 0; v < kTileVectors; ++v) {
    const F32 scale = load<F32>(row_scales + v * kVectorBytes) * factor;
    for (size_t i = 0; i < count * PlainRun::kHalves; ++i) runs[i / 2].scales[i % 2][v] *= scale;
  }
}

constexpr Encoding kBareTrits{.codes = encodings::kTritCodes.codes, .group = kRun, .scale = ScaleType::none};

/// A tile of a product's strip. Ternary rows are the only ones whose scales a kernel applies.
template <const Encoding& kEncoding>
LOWBIT_INLINE void unpack_weights(const Product& product, const std::byte* strip, const std::byte* tile,
                                  PlainRun* runs) {
  if constexpr (kEncoding.element == Element::trit) {
    unpack_plain<kBareTrits>(tile, runs);
    scale_runs(runs, 1, strip, product.ternary_scale);
  } else {
    unpack_plain<kEncoding>(tile, runs);
  }
}

/// Calls `body(input, weights)` on each input of a tile of minifloats.
template <const Encoding& kEncoding, class Body>
LOWBIT_INLINE void for_minifloats(const std::byte* tile, const Body& body) {
  FloatTile scales[1];
  PackedTile<kEncoding>{tile}.load_scales(scales);
  LOWBIT_ROLLED for (int first = 0; first < kRun; first += 2) {
    FloatTile weights[2];
    decode_minifloats<kEncoding.element>(tile + PackedTile<kEncoding>::kCodesAt + first * kTileRows, weights);
    LOWBIT_UNROLL for (int k = 0; k < 2; ++k) {
      if constexpr (kEncoding.scale != ScaleType::none) {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) weights[k][v] *= scales[0][v];
      }
      body(first + k, weights[k]);
    }
  }
}

template <const Encoding& kEncoding>
[[gnu::noinline]] void decode_minifloat_tile(const std::byte* tile, FloatTile* weights) {
  for_minifloats<kEncoding>(tile, [&](int k, const FloatTile& decoded) LOWBIT_LAMBDA {
    LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) weights[k][v] = decoded[v];
  });
}

}  // namespace
}  // namespace lowbit

#pragma once

#include "kernels/generic/caching.h"
#include "kernels/generic/float_math.h"
#include "kernels/generic/output_tile.h"
#include "kernels/generic/unpack.h"

/// Weights of any encoding against f32 activations.
namespace lowbit {
namespace {

constexpr InputForm kFloatInput{Activations::f32, kFloatRows, 0, nullptr};

/// The weights of one input.
using FloatTile = F32[kTileVectors];

template <Element kElement>
LOWBIT_INLINE F32 load_floats(const std::byte* vectors, size_t index) {
  if constexpr (kElement == Element::f32) return load<F32>(vectors + index * kLanes * 4);
  if constexpr (kElement == Element::f16) return load_f16(vectors + index * kLanes * 2);
  return load_bf16(vectors + index * kLanes * 2);
}

/// The exact weights of a tile, as decode_group gives them.
template <const Encoding& kEncoding>
LOWBIT_INLINE void decode_tile(const std::byte* bytes, FloatTile* weights) {
  if constexpr (kEncoding.element != Element::integer) {
    LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) weights[0][v] = load_floats<kEncoding.element>(bytes, v);
  } else {
    constexpr int kSpan = kEncoding.sub_group == 0 ? kEncoding.group : kEncoding.sub_group;
    constexpr int kSpans = kEncoding.group / kSpan;
    const PackedTile<kEncoding> tile{bytes};
    for (int v = 0; v < kTileVectors; ++v) {
      F32 scales[kSpans];
      F32 offsets[kSpans] = {};
      unroll<kSpans>([&](auto span) LOWBIT_LAMBDA {
        scales[span] = tile.scale(v);
        if constexpr (kEncoding.has_offset) offsets[span] = tile.offset(v);
        if constexpr (kEncoding.sub_group != 0) {
          scales[span] *= to_float(tile.template sub_integer<span>(v));
          if constexpr (kEncoding.has_offset) offsets[span] *= to_float(tile.template sub_integer<kSpans + span>(v));
        }
      });
      for (int run = 0; run < kEncoding.group / kRun; ++run) {
        U32 quads[kRun / kQuad];
        unroll<kRun / kQuad>([&](auto quad)
                                 LOWBIT_LAMBDA { quads[quad] = as<U32>(tile.template integers<quad>(run, v)); });
        for (int quad = 0, k = run * kRun; quad < kRun / kQuad; ++quad, k += kQuad) {
          LOWBIT_UNROLL for (int byte = 0; byte < kQuad; ++byte) {
            const F32 scaled = scales[k / kSpan] * to_float(as<I32>(quads[quad] << (24 - 8 * byte)) >> 24);
            weights[k + byte][v] = kEncoding.has_offset ? scaled + offsets[k / kSpan] : scaled;
          }
        }
      }
    }
  }
}

/// Runs a block of tokens over the float tiles of `count` inputs.
template <Element kElement, int kTokens, bool kStreaming>
[[gnu::noinline]] void multiply_float_tiles(const std::byte* tiles, size_t count, const float* x, size_t x_stride,
                                            bool started, const OutputTile& out) {
  constexpr size_t kTileBytes = kTileRows * (kElement == Element::f32 ? 4 : 2);
  const auto weights = [tiles](size_t k, int v) LOWBIT_LAMBDA {
    if (kStreaming && v == 0) prefetch_ahead<kTileBytes>(tiles + k * kTileBytes);
    return load_floats<kElement>(tiles, k * kTileVectors + v);
  };
  F32 totals[kTokens][kTileVectors] = {};
  if (!kStreaming && started) out.resume(totals);
  multiply_add(x, x_stride, 0, count, weights, totals);
  out.save(totals);
}

/// Decode with float weights: converts them in registers as they stream by.
template <const Encoding& kEncoding>
void multiply_floats_fused(const Product& product) {
  constexpr size_t kTileBytes = kLayoutOf<kEncoding>.tile_bytes();
  const std::byte* strip = product.weights;
  for (size_t output = 0; output < product.outputs; output += kTileRows, strip += product.inputs * kTileBytes) {
    for_blocks<kFloatRows>(product.tokens, [&](size_t token, auto tokens) {
      multiply_float_tiles<kEncoding.element, tokens, true>(strip, product.inputs, product.x + token * product.x_stride,
                                                            product.x_stride, false, {product, output, token});
    });
  }
}

/// Decodes a panel of weights to f32 once, and runs every token over it.
template <const Encoding& kEncoding>
void multiply_by_float_panel(const Product& product) {
  constexpr size_t kTileBytes = kLayoutOf<kEncoding>.tile_bytes();
  constexpr size_t kGroupBytes = kEncoding.group * sizeof(FloatTile);
  constexpr size_t kPanelGroups = larger<size_t>(1, kPanelBytes / kGroupBytes);
  static_assert(kPanelGroups * kGroupBytes <= kMatmulScratchBytes);
  auto* panel = reinterpret_cast<FloatTile*>(product.scratch);
  const size_t groups = product.inputs / kEncoding.group;
  const size_t panel_groups = even_share(groups, kPanelGroups);

  const std::byte* next = product.weights;
  for (size_t output = 0; output < product.outputs; output += kTileRows) {
    for (size_t first = 0; first < groups; first += panel_groups) {
      const size_t count = smaller(panel_groups, groups - first);
      for (size_t g = 0; g < count; ++g, next += kTileBytes) decode_tile<kEncoding>(next, panel + g * kEncoding.group);
      SpreadPrefetch upcoming(next, panel_groups * kTileBytes, product.tokens / kFloatRows);
      for_blocks<kFloatRows>(product.tokens, [&](size_t token, auto tokens) {
        upcoming.step();
        const float* x = product.x + token * product.x_stride + first * kEncoding.group;
        multiply_float_tiles<Element::f32, tokens, false>(product.scratch, count * kEncoding.group, x, product.x_stride,
                                                          first > 0, {product, output, token});
      });
    }
  }
}

}  // namespace
}  // namespace lowbit

#pragma once

#include "kernels/generic/caching.h"
#include "kernels/generic/float_math.h"
#include "kernels/generic/output_tile.h"
#include "kernels/generic/unpack.h"

/// Weights of any encoding against f32 activations.
namespace lowbit {
namespace {

constexpr InputForm kFloatInput{.block_tokens = kFloatRows, .token_bytes = 0, .tile_bytes = 0, .prepare = nullptr};

/// The weights of one input.
using FloatTile = F32[kTileVectors];

template <Element kElement>
LOWBIT_INLINE F32 load_floats(const std::byte* vectors, size_t index) {
  if constexpr (kElement == Element::f32) return load<F32>(vectors + index * kLanes * 4);
  if constexpr (kElement == Element::f16) return load_f16(vectors + index * kLanes * 2);
  return load_bf16(vectors + index * kLanes * 2);
}

/// The integer in byte `index` of each lane.
LOWBIT_INLINE F32 byte_to_float(U8 quads, int index) {
  return to_float(as<I32>(as<U32>(quads) << (24 - 8 * index)) >> 24);
}

/// The exact weights of one vector of a tile, as decode_group gives them.
template <const Encoding& kEncoding>
LOWBIT_INLINE void decode_integers(const PackedTile<kEncoding>& tile, int v, FloatTile* weights) {
  constexpr int kSpan = kEncoding.sub_group == 0 ? kEncoding.group : kEncoding.sub_group;
  constexpr int kSpans = kEncoding.group / kSpan;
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
    U8 quads[kRun / kQuad];
    unroll<kRun / kQuad>([&](auto quad) LOWBIT_LAMBDA { quads[quad] = tile.template integers<quad>(run, v); });
    for (int quad = 0, k = run * kRun; quad < kRun / kQuad; ++quad, k += kQuad) {
      LOWBIT_UNROLL for (int byte = 0; byte < kQuad; ++byte) {
        const F32 scaled = scales[k / kSpan] * byte_to_float(quads[quad], byte);
        weights[k + byte][v] = kEncoding.has_offset ? scaled + offsets[k / kSpan] : scaled;
      }
    }
  }
}

template <const Encoding& kEncoding>
LOWBIT_INLINE void decode_tile(const Product& product, const std::byte* strip, const std::byte* tile,
                               FloatTile* weights) {
  for (int v = 0; v < kTileVectors; ++v) {
    if constexpr (kEncoding.element == Element::integer) {
      decode_integers(PackedTile<kEncoding>{tile}, v, weights);
    } else if constexpr (kEncoding.element == Element::trit) {
      const F32 scale = row_scales<F32>(product, strip, v * kLanes);
      unroll<kRun / kQuad>([&](auto quad) LOWBIT_LAMBDA {
        const U8 trits = load_quad<kEncoding.codes, kRun, quad>(tile, v) - 1;
        for (int byte = 0; byte < kQuad; ++byte) weights[quad * kQuad + byte][v] = scale * byte_to_float(trits, byte);
      });
    } else {
      weights[0][v] = load_floats<kEncoding.element>(tile, v);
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
    for_blocks<kFloatRows, 2, 1>(product.tokens, [&](size_t token, auto tokens) {
      multiply_float_tiles<kEncoding.element, tokens, true>(strip, product.inputs, product.x + token * product.x_stride,
                                                            product.x_stride, false, {product, output, token});
    });
  }
}

[[gnu::noinline]] inline void multiply_float_panel(const Product& product, size_t output, size_t first_input,
                                                   size_t inputs, SpreadPrefetch upcoming) {
  for_blocks<kFloatRows, 2, 1>(product.tokens, [&](size_t token, auto tokens) {
    upcoming.step();
    const float* x = product.x + token * product.x_stride + first_input;
    multiply_float_tiles<Element::f32, tokens, false>(product.scratch, inputs, x, product.x_stride, first_input > 0,
                                                      {product, output, token});
  });
}

/// Decodes a panel of weights to f32 once, and runs every token over it.
template <const Encoding& kEncoding>
void multiply_by_float_panel(const Product& product) {
  constexpr size_t kTileBytes = kLayoutOf<kEncoding>.tile_bytes();
  constexpr size_t kTilesAt = kLayoutOf<kEncoding>.tiles_at();
  constexpr size_t kGroupBytes = kEncoding.group * sizeof(FloatTile);
  constexpr size_t kPanelGroups = larger<size_t>(1, kPanelBytes / kGroupBytes);
  static_assert(kPanelGroups * kGroupBytes <= kMatmulScratchBytes);
  auto* panel = reinterpret_cast<FloatTile*>(product.scratch);
  const size_t groups = parts_of(product.inputs, kEncoding.group);
  const size_t panel_groups = even_share(groups, kPanelGroups);

  const std::byte* next = product.weights;
  for (size_t output = 0; output < product.outputs; output += kTileRows) {
    const std::byte* strip = next;
    next += kTilesAt;
    for (size_t first = 0; first < groups; first += panel_groups) {
      const size_t count = smaller(panel_groups, groups - first);
      for (size_t g = 0; g < count; ++g, next += kTileBytes) {
        decode_tile<kEncoding>(product, strip, next, panel + g * kEncoding.group);
      }
      const size_t first_input = first * kEncoding.group;
      multiply_float_panel(product, output, first_input, smaller(count * kEncoding.group, product.inputs - first_input),
                           {next, panel_groups * kTileBytes, product.tokens / kFloatRows});
    }
  }
}

}  // namespace
}  // namespace lowbit

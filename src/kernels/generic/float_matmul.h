#pragma once

#include "kernels/generic/float_math.h"
#include "kernels/generic/panels.h"
#include "kernels/generic/plain_runs.h"
#include "kernels/generic/streams.h"

/// Weights of any encoding against f32 activations.
namespace lowbit {
namespace {

constexpr ActivationLayout kFloatInput{
    .block_tokens = kFloatRows, .fold = 0, .token_bytes = 0, .tile_bytes = 0, .prepare = nullptr};

template <Element kElement>
LOWBIT_INLINE F32 load_floats(const std::byte* vectors, size_t index) {
  if constexpr (kElement == Element::f32) return load<F32>(vectors + index * kLanes * 4);
  if constexpr (kElement == Element::f16) return load_f16(vectors + index * kLanes * 2);
  return load_bf16(vectors + index * kLanes * 2);
}

/// Dequantizes a panel's tiles exactly, to f32 weights[input][kTileRows].
template <const Encoding& kEncoding>
LOWBIT_INLINE void decode_panel(const MatmulArgs& product, const Panel& panel, FloatTile* weights) {
  constexpr size_t kTileBytes = kLayoutOf<kEncoding>.tile_bytes();
  const std::byte* tile = panel.tiles;
  for (size_t i = 0; i < panel.count; ++i, tile += kTileBytes, weights += kEncoding.group) {
    if constexpr (is_grouped(kEncoding.element)) {
      decode_tile<kEncoding>(tile, weights);
    } else if constexpr (kEncoding.element == Element::trit) {
      PlainRun run;
      unpack_weights<kEncoding>(product, panel.strip, tile, &run);
      decode_runs(&run, 1, weights);
    } else {
      for (int v = 0; v < kTileVectors; ++v) weights[0][v] = load_floats<kEncoding.element>(tile, v);
    }
  }
}

/// out[kTokens, kTileRows] = x[kTokens, count] * tiles[count, kTileRows], or += if `started` and not kStreaming.
template <Element kElement, int kTokens, bool kStreaming>
[[gnu::noinline]] void multiply_float_tiles(const std::byte* tiles, size_t count, const float* x, size_t x_stride,
                                            bool started, const OutputTile& out, size_t prefetch_bytes = 0) {
  constexpr size_t kTileBytes = kTileRows * (kElement == Element::f32 ? 4 : 2);
  const auto weights = [tiles, ahead = tiles + prefetch_bytes](size_t k, int v) LOWBIT_LAMBDA {
    if (kStreaming && v == 0) prefetch<kTileBytes>(ahead + k * kTileBytes);
    return load_floats<kElement>(tiles, k * kTileVectors + v);
  };
  F32 totals[kTokens][kTileVectors] = {};
  if (!kStreaming && started) out.resume(totals);
  multiply_add(x, x_stride, 0, count, weights, totals);
  out.save(totals);
}

/// Multiplies one token by four strips at once, since one strip has too few independent FMA chains to hide their
/// latency. If fewer strips are left, the last is repeated.
template <Element kElement>
void multiply_float_streams(const MatmulArgs& product) {
  constexpr int kStreams = 4;
  constexpr size_t kTileBytes = size_t{kTileRows} * (kElement == Element::f32 ? 4 : 2);
  constexpr size_t kInputsPerPrefetch = 4 * kCacheLine / kTileBytes;
  const size_t distance = product.access.prefetch_bytes;
  for_streams(product, kStreams, [&](const Streams& streams) {
    const std::byte* strips[kStreams];
    LOWBIT_UNROLL for (size_t s = 0; s < kStreams; ++s) strips[s] = streams.strip(smaller(s, streams.count - 1));
    const auto weights = [&](size_t k, int v) LOWBIT_LAMBDA {
      return load_floats<kElement>(strips[v / kTileVectors], k * kTileVectors + v % kTileVectors);
    };
    F32 totals[1][kStreams * kTileVectors] = {};
    for (size_t first = 0; first < product.inputs; first += kInputsPerPrefetch) {
      LOWBIT_UNROLL for (const std::byte* strip : strips) {
        if (distance != 0) prefetch<kInputsPerPrefetch * kTileBytes>(strip + first * kTileBytes + distance);
      }
      multiply_add(product.x, 0, first, smaller(first + kInputsPerPrefetch, product.inputs), weights, totals);
    }
    LOWBIT_UNROLL for (size_t s = 0; s < kStreams; ++s) {
      const F32 tile[1][kTileVectors] = {{totals[0][2 * s], totals[0][2 * s + 1]}};
      if (s < streams.count) OutputTile(product, streams.output(s), 0).save(tile);
    }
  });
}

/// The decode kernel for float weights, which converts them to f32 in registers.
template <const Encoding& kEncoding>
void multiply_floats_fused(const MatmulArgs& product) {
  const bool takes_one_stream = kMostStreams > 1 && product.access.streams == 1;
  if (product.tokens == 1 && !takes_one_stream) return multiply_float_streams<kEncoding.element>(product);
  const std::byte* strip = product.weights;
  for (size_t output = 0; output < product.outputs; output += kTileRows, strip += product.strip_bytes) {
    for_blocks<kFloatRows, 2, 1>(product.tokens, [&](size_t token, auto tokens) {
      multiply_float_tiles<kEncoding.element, tokens, true>(strip, product.inputs, product.x + token * product.x_stride,
                                                            product.x_stride, false, {product, output, token},
                                                            product.access.prefetch_bytes);
    });
  }
}

[[gnu::noinline]] inline void multiply_float_panel(const MatmulArgs& product, Panel& panel, size_t group) {
  const size_t first_input = panel.first * group;
  const size_t inputs = smaller(panel.count * group, product.inputs - first_input);
  for_blocks<kFloatRows, 2, 1>(product.tokens, [&](size_t token, auto tokens) {
    panel.upcoming.step();
    const float* x = product.x + token * product.x_stride + first_input;
    multiply_float_tiles<Element::f32, tokens, false>(product.scratch, inputs, x, product.x_stride, first_input > 0,
                                                      {product, panel.output, token});
  });
}

/// Decodes a panel of weights to f32 once, and runs every token over it.
template <const Encoding& kEncoding>
void multiply_by_float_panel(const MatmulArgs& product) {
  for_panels<kEncoding, kEncoding.group * sizeof(FloatTile)>(product, kFloatRows, [&](Panel& panel) {
    decode_panel<kEncoding>(product, panel, reinterpret_cast<FloatTile*>(product.scratch));
    multiply_float_panel(product, panel, kEncoding.group);
  });
}

/// The decode kernel for minifloats. Converting them is most of the work, so several tokens share a panel instead.
template <const Encoding& kEncoding>
void multiply_minifloats_fused(const MatmulArgs& product) {
  using Tile = MinifloatTile<kEncoding>;
  if (product.tokens > 1 || product.inputs % kRun != 0) return multiply_by_float_panel<kEncoding>(product);
  const size_t distance = product.access.prefetch_bytes;
  // Two strips at once give enough FMA chains to hide their latency. A leftover strip is computed twice.
  for_streams(product, 2, [&](const Streams& streams) {
    F32 totals[2][1][kTileVectors] = {};
    size_t at = 0;
    for (const float* x = product.x; x < product.x + product.inputs; x += kRun, at += Tile::kBytes) {
      const Tile tiles[] = {Tile(streams.strip(0) + at), Tile(streams.strip(streams.count - 1) + at)};
      constexpr int kInputsInTurn = 8;
      LOWBIT_ROLLED for (int first = 0; first < kRun; first += kInputsInTurn) {
        for (const Tile& tile : tiles) prefetch<kInputsInTurn * kTileRows>(tile.codes + first * kTileRows + distance);
        LOWBIT_UNROLL for (int step = 0; step < kInputsInTurn; ++step) {
          const int k = first + step / 2 * 2;
          FloatTile weights[2];
          tiles[step % 2].decode(k, weights);
          multiply_add(x + k, 0, 0, 2, [&](size_t i, int v) LOWBIT_LAMBDA { return weights[i][v]; }, totals[step % 2]);
        }
      }
    }
    OutputTile(product, streams.output(0), 0).save(totals[0]);
    OutputTile(product, streams.output(streams.count - 1), 0).save(totals[1]);
  });
}

}  // namespace
}  // namespace lowbit

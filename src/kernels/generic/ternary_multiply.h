#pragma once

#include "kernels/generic/few_tokens.h"
#include "kernels/generic/output_tile.h"
#include "kernels/generic/panels.h"
#include "kernels/generic/ternary_input.h"
#include "kernels/generic/unpack.h"

namespace lowbit {
namespace {

/// Ternary weights by multiply-add (I2_S). Codes are trits plus one, so the token's sum is taken off at the end.
class TritMultiply {
 public:
  static constexpr size_t kWidth = kRun;
  static constexpr int kTokens = kIntegerTokens;

  struct Record {
    int8_t codes[kRun];

    LOWBIT_INLINE void fill(const int8_t* from) { __builtin_memcpy(codes, from, kRun); }
  };

  /// Decode: unpacks codes in registers as they stream by.
  static void fused(const Product& product) {
    const std::byte* strip = product.weights;
    for (size_t output = 0; output < product.outputs; output += kTileRows, strip += product.strip_bytes) {
      multiply_packed(product, strip, output, 0);
    }
  }

  /// Prefill: unpacks a panel once and runs every whole block of tokens over it. Between panels the exact sums wait
  /// in y.
  static void by_panel(const Product& product) {
    auto* panel = reinterpret_cast<PanelTile*>(product.scratch);
    const size_t tiles = parts_of(product.inputs, kWidth);
    const size_t in_blocks = product.tokens / kTokens * kTokens;
    for_panels<encodings::kTritCodes, sizeof *panel>(product, kTokens, [&](Panel& stretch) {
      for (size_t i = 0; i < stretch.count; ++i) unpack(stretch.tiles + i * kTileBytes, panel[i]);
      for (size_t token = 0; token < in_blocks; token += kTokens) {
        stretch.upcoming.step();
        multiply_panel(product, panel, stretch, {product, tiles, token, kTokens}, {product, stretch.output, token});
      }
      if (stretch.is_last) multiply_packed(product, stretch.strip, stretch.output, in_blocks);
    });
  }

 private:
  static constexpr size_t kTilesAt = kLayoutOf<encodings::kTritCodes>.tiles_at();
  static constexpr size_t kTileBytes = kLayoutOf<encodings::kTritCodes>.tile_bytes();
  static constexpr int kQuads = kRun / kQuad;
  /// A step adds at most 2 * 2 * 127 to a 16-bit half, so 64 steps are safe: 8 tiles. A tile adds at most
  /// 8 * 32 * 127 to a whole lane.
  static constexpr size_t kTilesPerDrain = kDot == Dot::unsigned_into_pairs ? 8 : size_t{1} << 16;

  using PanelTile = U8[kQuads][kTileVectors];

  template <int kQuadIndex>
  LOWBIT_INLINE static U8 codes(const std::byte* tile, int v) {
    return load_quad<encodings::kTritCodes.codes, kRun, kQuadIndex>(tile, v);
  }

  LOWBIT_INLINE static void unpack(const std::byte* tile, PanelTile& to) {
    unroll<kQuads>([&](auto quad) LOWBIT_LAMBDA {
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) to[quad][v] = codes<quad>(tile, v);
    });
  }

  /// `operand(tile, quad, vector)` supplies the codes.
  template <int kCount, class Operands>
  LOWBIT_INLINE static void accumulate(const Operands& operand, size_t tiles, const Record* x, size_t x_stride,
                                       U32 (&sums)[kCount][kTileVectors]) {
    for (size_t tile = 0; tile < tiles;) {
      Partial partials[kCount][kTileVectors] = {};
      LOWBIT_ROLLED for (const size_t end = smaller(tile + kTilesPerDrain, tiles); tile < end; ++tile, x += x_stride) {
        unroll<kQuads>([&](auto quad) LOWBIT_LAMBDA {
          U8 weights[kTileVectors];
          LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) weights[v] = operand(tile, quad, v);
          LOWBIT_UNROLL for (int t = 0; t < kCount; ++t) {
            LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
              partials[t][v] = dot<quad % 4>(partials[t][v], weights[v], x[t].codes + quad / 4 * 16);
            }
          }
        });
      }
      LOWBIT_UNROLL for (int t = 0; t < kCount; ++t) {
        LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
          const PartialSums partial = sums_of(partials[t][v]);
          sums[t][v] += as<U32>(kDot == Dot::unsigned_into_pairs ? add_pairs(partial) : as<I32>(partial));
        }
      }
    }
  }

  /// For one token and sums of 32 bits. Each of a byte's codes has sums of its own, which gives the chains that hide
  /// the latency of `dot`. The middle two are not even shifted down until the end.
  LOWBIT_INLINE static void accumulate_in_place(const std::byte* tile, size_t tiles, const Record* x, size_t x_stride,
                                                U32 (&sums)[kTileVectors]) {
    constexpr int kShifts[] = {0, 2, 4, 0};
    for (size_t done = 0; done < tiles;) {
      Partial partials[4][kTileVectors] = {};
      const size_t end = smaller(done + kTilesPerDrain, tiles);
      LOWBIT_ROLLED for (; done < end; ++done, tile += kTileBytes, x += x_stride) {
        prefetch_ahead<kTileBytes>(tile);
        unroll<kQuads>([&](auto quad) LOWBIT_LAMBDA {
          constexpr int kPlace = quad % 4;
          LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
            const auto word = load<U8>(tile + (quad / 4 * kTileVectors + v) * kVectorBytes);
            const U8 operand = bit_field<2, 2 * kPlace, kShifts[kPlace]>(word);
            partials[kPlace][v] = dot<kPlace>(partials[kPlace][v], operand, x->codes + quad / 4 * 16);
          }
        });
      }
      LOWBIT_UNROLL for (int i = 0; i < 4 * kTileVectors; ++i) {
        sums[i / 4] += as<U32>(as<I32>(sums_of(partials[i % 4][i / 4])) >> kShifts[i % 4]);
      }
    }
  }

  template <int kCount>
  LOWBIT_INLINE static void finish(const Product& product, const U32 (&sums)[kCount][kTileVectors],
                                   const std::byte* strip, const TokenHeader* headers, const OutputTile& out) {
    F32 results[kCount][kTileVectors];
    LOWBIT_UNROLL for (int t = 0; t < kCount; ++t) {
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const I32 exact = as<I32>(sums[t][v] - static_cast<uint32_t>(headers[t].sum));
        results[t][v] = headers[t].finish(to_float(exact), row_scales<F32>(product, strip, v * kLanes));
      }
    }
    out.save(results);
  }

  template <int kCount>
  [[gnu::noinline]] static void multiply_strip(const Product& product, const std::byte* strip, size_t output,
                                               FewTokens tokens) {
    const size_t tiles = parts_of(product.inputs, kWidth);
    const TokenBlock<Record> x(product, tiles, tokens.block, tokens.block_size);
    [[maybe_unused]] const auto operand = [first = strip + kTilesAt](size_t tile, auto quad, int v) LOWBIT_LAMBDA {
      if (quad == 0 && v == 0) prefetch_ahead<kTileBytes>(first + tile * kTileBytes);
      return codes<quad>(first + tile * kTileBytes, v);
    };
    U32 sums[kCount][kTileVectors] = {};
    if constexpr (kCount == 1 && kDot != Dot::unsigned_into_pairs) {
      accumulate_in_place(strip + kTilesAt, tiles, x.records + tokens.offset, tokens.block_size, sums[0]);
    } else {
      accumulate(operand, tiles, x.records + tokens.offset, tokens.block_size, sums);
    }
    finish(product, sums, strip, x.headers + tokens.offset, {product, output, tokens.first()});
  }

  /// Runs the tokens from `first_token` on over one strip, as it is packed.
  static void multiply_packed(const Product& product, const std::byte* strip, size_t output, size_t first_token) {
    for_few_tokens<kTokens>(product, first_token, [&](FewTokens tokens, auto count) LOWBIT_LAMBDA {
      multiply_strip<count>(product, strip, output, tokens);
    });
  }

  [[gnu::noinline]] static void multiply_panel(const Product& product, const PanelTile* panel, const Panel& tiles,
                                               TokenBlock<Record> x, const OutputTile& out) {
    U32 sums[kTokens][kTileVectors];
    clear(sums);
    if (tiles.first > 0) out.resume(sums);
    const auto operand = [panel](size_t tile, auto quad, int v) LOWBIT_LAMBDA { return panel[tile][quad][v]; };
    accumulate(operand, tiles.count, x.records + tiles.first * kTokens, kTokens, sums);
    if (!tiles.is_last) return out.save(sums);
    finish(product, sums, tiles.strip, x.headers, out);
  }
};

}  // namespace
}  // namespace lowbit

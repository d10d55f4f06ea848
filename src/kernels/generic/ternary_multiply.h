#pragma once

#include "kernels/generic/panels.h"
#include "kernels/generic/streams.h"
#include "kernels/generic/ternary_input.h"
#include "kernels/generic/unpack.h"

namespace lowbit {
namespace {

/// Ternary matmul by multiply-add (I2_S). Codes are trits plus one, so the activations' sum is subtracted at the end.
class TritMultiply {
 public:
  static constexpr size_t kWidth = kRun;
  static constexpr int kTokens = kIntegerTokens;

  struct Record {
    int8_t codes[kRun];

    LOWBIT_INLINE void fill(const int8_t* from) { __builtin_memcpy(codes, from, kRun); }
  };

  /// The decode kernel, which unpacks codes in registers as it reads them.
  static void fused(const MatmulArgs& product) {
    for_streamed_passes(product, [&](const Streams& streams, TokenSlice tokens, auto count, PassPrefetch lookahead)
                                     LOWBIT_LAMBDA { multiply_strips<count>(product, streams, tokens, lookahead); });
  }

  /// The prefill kernel, which unpacks a panel once and multiplies every block of tokens by it. Between panels the
  /// integer sums are kept in y.
  static void by_panel(const MatmulArgs& product) {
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

  /// The number of tiles read from one stream before switching to the next.
  static constexpr size_t kTilesPerTurn = 4;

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

  /// The single-token loop for a `dot` with 32-bit sums. Each of a byte's four codes has its own accumulator, which
  /// hides the latency of `dot`. The middle two codes are masked in place, and their sums shifted down at the end.
  template <class Prefetch>
  LOWBIT_INLINE static void accumulate_in_place(const std::byte* tile, size_t tiles, const Prefetch& prefetch_next,
                                                const Record* x, size_t x_stride, U32 (&sums)[kTileVectors]) {
    constexpr int kShifts[] = {0, 2, 4, 0};
    for (size_t done = 0; done < tiles;) {
      Partial partials[4][kTileVectors] = {};
      const size_t end = smaller(done + kTilesPerDrain, tiles);
      LOWBIT_ROLLED for (; done < end; ++done, tile += kTileBytes, x += x_stride) {
        prefetch_next();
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
  LOWBIT_INLINE static void finish(const MatmulArgs& product, const U32 (&sums)[kCount][kTileVectors],
                                   const std::byte* strip, const TokenHeader* headers, const OutputTile& out,
                                   size_t tokens = kCount) {
    F32 results[kCount][kTileVectors];
    LOWBIT_UNROLL for (int t = 0; t < kCount; ++t) {
      LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const I32 exact = as<I32>(sums[t][v] - static_cast<uint32_t>(headers[t].sum));
        results[t][v] = headers[t].finish(to_float(exact), row_scales<F32>(product, strip, v * kLanes));
      }
    }
    out.save(results, tokens);
  }

  template <int kCount>
  [[gnu::noinline]] static void multiply_strips(const MatmulArgs& product, const Streams streams,
                                                const TokenSlice tokens, const PassPrefetch lookahead) {
    const size_t tiles = parts_of(product.inputs, kWidth);
    const TokenBlock<Record> x(product, tiles, tokens.block, tokens.block_size);
    const size_t count = kMostStreams == 1 ? 1 : streams.count;
    const size_t turn = count == 1 ? tiles : kTilesPerTurn;
    const size_t step = lookahead.step(kTileBytes);
    U32 sums[kMostStreams][kCount][kTileVectors];
    // NOLINTNEXTLINE(modernize-loop-convert): on x86, fewer streams may be in use than the array has room for.
    LOWBIT_ROLLED for (size_t s = 0; s < count; ++s) clear(sums[s]);

    for (size_t done = 0; done < tiles; done += turn) {
      const size_t taken = smaller(turn, tiles - done);
      const Record* records = x.records + done * tokens.block_size + tokens.offset;
      LOWBIT_ROLLED for (size_t s = 0; s < count; ++s) {
        const std::byte* first = streams.strip(s) + kTilesAt + done * kTileBytes;
        const std::byte* ahead = streams.strip(s) + lookahead.start + done * step;
        const auto prefetch_next = [&]() LOWBIT_LAMBDA {
          if (lookahead.is_on()) prefetch<kTileBytes>(ahead);
          ahead += step;
        };
        if constexpr (kCount == 1 && kDot != Dot::unsigned_into_pairs) {
          accumulate_in_place(first, taken, prefetch_next, records, tokens.block_size, sums[s][0]);
        } else {
          const auto operand = [&](size_t tile, auto quad, int v) LOWBIT_LAMBDA {
            if (quad == 0 && v == 0) prefetch_next();
            return codes<quad>(first + tile * kTileBytes, v);
          };
          accumulate(operand, taken, records, tokens.block_size, sums[s]);
        }
      }
    }
    LOWBIT_ROLLED for (size_t s = 0; s < count; ++s) {
      finish(product, sums[s], streams.strip(s), x.headers + tokens.offset,
             {product, streams.output(s), tokens.first()}, tokens.left());
    }
  }

  /// Multiplies the tokens from `first_token` on by one packed strip, which is already in the CPU's cache.
  static void multiply_packed(const MatmulArgs& product, const std::byte* strip, size_t output, size_t first_token) {
    for_few_tokens<kTokens, kPassTokens>(product, first_token, [&](TokenSlice tokens, auto count) LOWBIT_LAMBDA {
      multiply_strips<count>(product, one_stream(strip, output), tokens, {});
    });
  }

  [[gnu::noinline]] static void multiply_panel(const MatmulArgs& product, const PanelTile* panel, const Panel& tiles,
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

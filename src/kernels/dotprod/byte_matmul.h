#pragma once

#include "kernels/generic/integer_matmul.h"
#include "kernels/generic/rows_by_encoding.h"

/// The decode kernel for 8-bit weights. Each vector of weights needs just one dot product, so loads and loop overhead
/// are a large share of the instructions. Reading two strips at once, four registers per load, takes a fifth fewer
/// instructions than the generic kernel.
///
/// A code is its weight's integer plus 128, which a ByteDot cancels: `start(term)` gives the initial sums of a run,
/// where term = -128 * sum(activations), and `add<quad>(sums, codes, x)` adds a quad of products.
namespace lowbit {
namespace {

/// `sdot` needs signed weights, so it flips their top bits.
struct SignedByteDot {
  LOWBIT_INLINE static I32 start(int32_t /*term*/) { return I32{}; }

  template <int kQuadIndex>
  LOWBIT_INLINE static I32 add(I32 sums, U8 codes, const int8_t* x) {
    return dot<kQuadIndex>(sums, codes ^ 0x80, x);
  }
};

/// Adds the tile at `tile` to its totals, and moves on to the next.
template <class ByteDot, const Encoding& kEncoding, class Total>
LOWBIT_INLINE void add_byte_tile(const std::byte*& tile, const ActivationGroup<kEncoding>& x,
                                 Total (&totals)[kTileVectors]) {
  // If the compiler can track the pointer, it computes each address separately and uses no post-increment load.
  const auto advance = [&](size_t bytes) LOWBIT_LAMBDA {
    tile += bytes;
    asm("" : "+r"(tile));
  };
  TileScales<kEncoding> scales;
  scales.unpack({tile});
  advance(PackedTile<kEncoding>::kCodesAt);
  I32 sums[kTileVectors] = {ByteDot::start(x.terms[0]), ByteDot::start(x.terms[0])};
  unroll<kRun / kQuad / 2>([&](auto pair) LOWBIT_LAMBDA {
    const uint8x16x4_t codes = vld1q_u8_x4(reinterpret_cast<const uint8_t*>(tile));
    advance(sizeof codes);
    unroll<4>([&](auto i) LOWBIT_LAMBDA {
      constexpr int kQuadIndex = 2 * pair + i / kTileVectors;
      I32& sum = sums[i % kTileVectors];
      sum = ByteDot::template add<kQuadIndex % 4>(sum, as<U8>(codes.val[i]), x.codes + kQuadIndex / 4 * 16);
    });
  });
  LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
    if constexpr (IntegerPlan<kEncoding>::kWholeRow) {
      totals[v] += sums[v];
    } else {
      totals[v] = scales.add_scaled_sum(totals[v], sums[v], x, 0, v);
    }
  }
}

template <const Encoding& kEncoding, class ByteDot>
[[gnu::noinline]] void multiply_bytes_fused(const MatmulArgs& product) {
  if (product.tokens > 1) return multiply_fused<kEncoding>(product);
  const ActivationGroup<kEncoding>* token = token_block<kEncoding>(product, 0);
  const ActivationGroup<kEncoding>* end = token + parts_of(product.inputs, kRun);
  const size_t distance = product.access.prefetch_bytes;
  // A leftover strip is computed twice.
  for_streams(product, 2, [&](const Streams& streams) LOWBIT_LAMBDA {
    const std::byte* tiles[] = {streams.strip(0), streams.strip(streams.count - 1)};
    typename IntegerPlan<kEncoding>::Total totals[2][1][kTileVectors] = {};
    LOWBIT_ROLLED for (const ActivationGroup<kEncoding>* x = token; x < end; ++x) {
      LOWBIT_UNROLL for (int s = 0; s < 2; ++s) {
        prefetch<PackedTile<kEncoding>::kBytes>(tiles[s] + distance);
        add_byte_tile<ByteDot>(tiles[s], *x, totals[s][0]);
      }
    }
    OutputTile(product, streams.output(0), 0).save(totals[0]);
    OutputTile(product, streams.output(streams.count - 1), 0).save(totals[1]);
  });
  finish_blocks<kEncoding, kPassTokens>(product);
}

template <class ByteDot>
constexpr MatmulRows add_byte_kernels(const MatmulRows& earlier) {
  return for_each_encoding(earlier, []<const Encoding & kEncoding>(MatmulRows& rows) {
    constexpr bool kPlainBytes = kEncoding.element == Element::integer && kEncoding.codes == Planes{8, 0, 128};
    if constexpr (kPlainBytes && kEncoding.group == kRun && !kEncoding.has_offset) {
      rows.add({"fused", kLayoutOf<kEncoding>, in_passes(kIntegerInput<kEncoding>), 1,
                multiply_bytes_fused<kEncoding, ByteDot>, TunedParams::prefetch});
    }
  });
}

}  // namespace
}  // namespace lowbit

#pragma once

#include "kernels/generic/caching.h"
#include "kernels/generic/output_tile.h"
#include "kernels/generic/ternary_input.h"
#include "kernels/generic/unpack.h"

namespace lowbit {
namespace {

/// Ternary matmul by popcount. For one bit plane A of the activation codes, and the weights' planes `nonzero` and
/// `negative`,
///
///     count(nonzero & (A ^ negative)) = trits . A + count(negative)
///
/// In two's complement the planes weigh 1, 2, 4, ..., with the top one negated, so the weights sum to -1. The weighted
/// counts plus count(negative) are therefore the exact sum. Four-bit codes need half the planes.
class TritPopcount {
 public:
  static constexpr size_t kWidth = kRun;
  static constexpr int kTokens = 1;

  struct Record {
    uint8_t planes[8][kRun / 8];

    LOWBIT_INLINE void fill(const int8_t* codes) {
      for (int byte = 0; byte < kRun / 8; ++byte) {
        const auto eight = load<uint64_t>(codes + 8 * byte);
        // The product carries bit 0 of byte k to bit 56 + k.
        for (int bit = 0; bit < 8; ++bit)
          planes[bit][byte] = (eight >> bit & 0x0101010101010101) * 0x0102040810204080 >> 56;
      }
    }
  };

  static void multiply(const MatmulArgs& product) {
    const size_t tiles = parts_of(product.inputs, kWidth);
    const auto sum = product.activations == Activations::int4 ? sum_vector<4> : sum_vector<8>;
    const std::byte* strip = product.weights;
    for (size_t output = 0; output < product.outputs; output += kTileRows, strip += product.strip_bytes) {
      for (size_t token = 0; token < product.tokens; ++token) {
        const TokenBlock<Record> x(product, tiles, token, 1);
        F32 results[1][kTileVectors];
        for (int v = 0; v < kTileVectors; ++v) {
          const I32 exact = sum(strip + kTilesAt + v * kVectorBytes, tiles, product.access.prefetch_bytes, x.records);
          results[0][v] = x.headers->finish(to_float(exact), row_scales<F32>(product, strip, v * kLanes));
        }
        OutputTile(product, output, token).save(results);
      }
    }
  }

 private:
  static constexpr size_t kTilesAt = kLayoutOf<encodings::kTritPlanes>.tiles_at();
  static constexpr size_t kTileBytes = kLayoutOf<encodings::kTritPlanes>.tile_bytes();
  /// A tile adds at most 8 to the count in a byte.
  static constexpr size_t kTilesPerDrain = 31;

  /// Per lane, the sum of the four byte counts, times `weight`.
  LOWBIT_INLINE static I32 weigh(U8 counts, int weight) {
    return dot_pairs((as<U16>(counts) & 0xFF) + (as<U16>(counts) >> 8), U16{} + static_cast<uint16_t>(weight));
  }

  template <int kPlanes>
  static I32 sum_vector(const std::byte* words, size_t tiles, size_t prefetch_bytes, const Record* x) {
    I32 sum{};
    for (size_t done = 0; done < tiles;) {
      U8 counts[kPlanes] = {};
      U8 negatives{};
      for (const size_t end = smaller(done + kTilesPerDrain, tiles); done < end; ++done, words += kTileBytes, ++x) {
        prefetch<kTileBytes>(words + prefetch_bytes);
        const auto nonzero = load<U8>(words);
        const auto negative = load<U8>(words + kTileBytes / 2);
        negatives += count_bits(negative);
        LOWBIT_UNROLL for (int bit = 0; bit < kPlanes; ++bit) {
          counts[bit] += count_bits(nonzero & (as<U8>(splat(load<int32_t>(x->planes[bit]))) ^ negative));
        }
      }
      sum += weigh(negatives, 1);
      LOWBIT_UNROLL for (int bit = 0; bit < kPlanes; ++bit) {
        sum += weigh(counts[bit], bit + 1 < kPlanes ? 1 << bit : -(1 << bit));
      }
    }
    return sum;
  }
};

}  // namespace
}  // namespace lowbit

#pragma once

#include "kernels/generic/float_math.h"
#include "kernels/kernel.h"

/// What the three families of ternary kernels share. Each computes the same exact sum of trits times activation codes,
/// which is at most 127 * inputs and so fits 32 bits for rows of up to 2^24.
///
/// A family defines kWidth, the inputs in a tile; kTokens, the tokens in a block; and Record, its form of one token's
/// codes for one tile, which `Record::fill` builds.
namespace lowbit {
namespace {

struct TokenHeader {
  float scale;
  int32_t sum;  ///< The sum of the token's codes.

  /// The one place where a ternary sum becomes a float.
  template <class Floats>
  LOWBIT_INLINE Floats finish(Floats exact_sum, Floats row_scale) const {
    return exact_sum * scale * row_scale;
  }
};

/// A prepared block: every token's header, and then records in the order [tile][token].
template <class Record>
struct TokenBlock {
  const TokenHeader* headers;
  const Record* records;

  LOWBIT_INLINE TokenBlock(const MatmulArgs& product, size_t tiles, size_t first_token, size_t size)
      : headers(reinterpret_cast<const TokenHeader*>(product.prepared +
                                                     first_token * (sizeof(TokenHeader) + tiles * sizeof(Record)))),
        records(reinterpret_cast<const Record*>(headers + size)) {}
};

/// Quantizes up to kRun inputs, pads with zeros, and returns the codes' sums by lane.
LOWBIT_INLINE U32 quantize_run(const float* x, size_t count, float to_code, int8_t* codes) {
  U32 sums{};
  LOWBIT_UNROLL for (size_t i = 0; i < kRun; i += kLanes) {
    const size_t at = smaller(i, count);
    const I32 rounded = round_to_int(load_first(x + at, count - at) * to_code);
    store_i8(codes + i, rounded);
    sums += as<U32>(rounded);
  }
  return sums;
}

template <class Family>
void prepare_ternary(const InputBlock& block, std::byte* prepared) {
  const size_t tokens = block.tokens;
  const size_t inputs = block.inputs;
  auto* headers = reinterpret_cast<TokenHeader*>(prepared);
  auto* records = reinterpret_cast<typename Family::Record*>(headers + tokens);
  for (size_t token = 0; token < tokens; ++token) {
    const float* x = block.x + token * block.x_stride;
    const Scaling scaling = token_scaling(x, inputs, block.activations);
    U32 sums{};
    for (size_t first = 0, tile = 0; first < inputs; first += Family::kWidth, ++tile) {
      int8_t codes[kRun];
      sums += quantize_run(x + first, smaller(inputs - first, Family::kWidth), scaling.to_code, codes);
      records[tile * tokens + token].fill(codes);
    }
    headers[token] = {scaling.scale, static_cast<int32_t>(fold(sums, kPlus))};
  }
}

template <class Family>
constexpr ActivationLayout kTernaryInput{.block_tokens = Family::kTokens,
                                         .fold = 0,
                                         .token_bytes = sizeof(TokenHeader),
                                         .tile_bytes = sizeof(typename Family::Record),
                                         .prepare = prepare_ternary<Family>};

}  // namespace
}  // namespace lowbit

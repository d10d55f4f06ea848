#pragma once

#include "kernels/generic/activations.h"

namespace lowbit {
namespace {

/// The quantized activations of a block of tokens for one fold, in the order in which the Shape's panel kernel loads
/// them. See panel.h.
template <const Encoding& kEncoding, class Shape>
struct BlockFold {
  using Token = ActivationGroup<kEncoding>;
  static constexpr int kTokens = Shape::tokens(IntegerPlan<kEncoding>::kWholeRow, kEncoding.sub_group != 0);
  static constexpr int kSteps = Token::kFold / Shape::kStep;
  static constexpr int kTerms = kEncoding.has_offset ? std::extent_v<decltype(Token::terms)> : 0;
  static constexpr int kCopies = Shape::kTokensInVector;

  int8_t codes[kSteps][kTokens][Shape::kStep];
  /// The bits of each token's scale, and then its terms. If tokens share a vector, each is repeated across its lanes.
  int32_t numbers[1 + kTerms][kTokens][kCopies];

  /// One token's scale and terms as vectors, for TileScales::add_scaled_sum.
  struct Numbers {
    F32 scale;
    I32 terms[larger(kTerms, 1)];
  };

  LOWBIT_INLINE Numbers numbers_of(int token) const {
    Numbers result{as<F32>(vector_of(0, token)), {}};
    LOWBIT_UNROLL for (int i = 0; i < kTerms; ++i) result.terms[i] = vector_of(1 + i, token);
    return result;
  }

  /// Quantizes a block of tokens, and pads a partial block with zero tokens.
  static void prepare(const InputBlock& block, std::byte* prepared) {
    auto* folds = reinterpret_cast<BlockFold*>(prepared);
    if (block.tokens < kTokens) __builtin_memset(prepared, 0, count_for(block.inputs) * sizeof *folds);
    for_folds<Token::kFold, Token::kPaddedTo>(block, [folds](size_t token, size_t fold, const float* x, Scaling scaling)
                                                         LOWBIT_LAMBDA { folds[fold].fill(token, x, scaling); });
  }

  LOWBIT_INLINE static size_t count_for(size_t inputs) {
    return parts_of(inputs, kEncoding.group) * IntegerPlan<kEncoding>::kFolds;
  }

  static constexpr ActivationLayout form() {
    return {.block_tokens = kTokens,
            .fold = kFoldOf<kEncoding>,
            .token_bytes = 0,
            .tile_bytes = IntegerPlan<kEncoding>::kFolds * sizeof(BlockFold) / kTokens,
            .prepare = prepare};
  }

 private:
  LOWBIT_INLINE I32 vector_of(int number, int token) const {
    if constexpr (kCopies > 1) return load<I32>(numbers[number][token / kCopies * kCopies]);
    const int first = smaller(token / kLanes * kLanes, kTokens - kLanes);
    return splat(load<I32>(numbers[number][first])[token - first]);
  }

  LOWBIT_INLINE void fill(size_t token, const float* x, Scaling scaling) {
    Token quantized;
    quantized.fill(x, scaling);
    LOWBIT_UNROLL for (int step = 0; step < kSteps; ++step) {
      __builtin_memcpy(codes[step][token], quantized.codes + step * Shape::kStep, Shape::kStep);
    }
    LOWBIT_UNROLL for (int copy = 0; copy < kCopies; ++copy) {
      numbers[0][token][copy] = as<int32_t>(quantized.scale);
      LOWBIT_UNROLL for (int i = 0; i < kTerms; ++i) numbers[1 + i][token][copy] = quantized.terms[i];
    }
  }
};

}  // namespace
}  // namespace lowbit

#pragma once

#include "kernels/generic/activations.h"

/// Activations as `smmla` takes them: two tokens by eight inputs in a vector.
namespace lowbit {
namespace {

/// Without a scale step there are registers for twice the sums, which halves the loads of weights.
template <const Encoding& kEncoding>
constexpr int kPairsInBlock = IntegerPlan<kEncoding>::kWholeRow ? 4 : 2;

inline constexpr int kOctet = 8;

/// One fold of two tokens, whose scales and terms each fill half a vector. A block is stored [fold][pair].
template <const Encoding& kEncoding>
struct TokenPair {
  using Token = ActivationGroup<kEncoding>;
  static constexpr int kTerms = std::extent_v<decltype(Token::terms)>;
  struct Unused {};

  int8_t codes[Token::kFold / kOctet][2][kOctet];
  F32 scale;
  [[no_unique_address]] std::conditional_t<kEncoding.has_offset, I32[kTerms], Unused> terms;

  LOWBIT_INLINE void take(const Token& token, size_t which) {
    for (size_t i = 0; i < Token::kFold / kOctet; ++i) __builtin_memcpy(codes[i][which], token.codes + i * kOctet, kOctet);
    fill_half(scale, which, token.scale);
    if constexpr (kEncoding.has_offset) {
      for (int i = 0; i < kTerms; ++i) fill_half(terms[i], which, token.terms[i]);
    }
  }

 private:
  template <class Vector, class Scalar>
  LOWBIT_INLINE static void fill_half(Vector& vector, size_t which, Scalar value) {
    const Scalar twice[] = {value, value};
    __builtin_memcpy(reinterpret_cast<std::byte*>(&vector) + which * sizeof twice, twice, sizeof twice);
  }
};

/// Tokens of zeros fill up a short block.
template <const Encoding& kEncoding>
void quantize_pairs(const InputBlock& block, std::byte* prepared) {
  using Token = ActivationGroup<kEncoding>;
  constexpr size_t kPairs = kPairsInBlock<kEncoding>;
  auto* pairs = reinterpret_cast<TokenPair<kEncoding>*>(prepared);
  if (block.tokens < 2 * kPairs) {
    const size_t folds = parts_of(block.inputs, kEncoding.group) * IntegerPlan<kEncoding>::kFolds;
    __builtin_memset(prepared, 0, folds * kPairs * sizeof *pairs);
  }
  for_folds<Token::kFold, Token::kPaddedTo>(block, [&](size_t token, size_t fold, const float* x, Scaling scaling)
                                                       LOWBIT_LAMBDA {
                                                         Token quantized;
                                                         quantized.fill(x, scaling);
                                                         pairs[fold * kPairs + token / 2].take(quantized, token % 2);
                                                       });
}

template <const Encoding& kEncoding>
constexpr InputForm kPairInput{.block_tokens = 2 * kPairsInBlock<kEncoding>,
                               .fold = kFoldOf<kEncoding>,
                               .token_bytes = 0,
                               .tile_bytes = IntegerPlan<kEncoding>::kFolds * sizeof(TokenPair<kEncoding>) / 2,
                               .prepare = quantize_pairs<kEncoding>};

}  // namespace
}  // namespace lowbit

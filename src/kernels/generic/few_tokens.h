#pragma once

#include "kernels/generic/lanes.h"
#include "kernels/kernel.h"

namespace lowbit {
namespace {

/// The tokens that one call of a decode kernel takes. They start at `offset` within the prepared block that starts at
/// token `block`.
struct TokenSlice {
  size_t block;
  size_t block_size;
  size_t offset;

  LOWBIT_INLINE size_t first() const { return block + offset; }
  /// The number of tokens from `first()` to the end of the block.
  LOWBIT_INLINE size_t left() const { return block_size - offset; }
};

/// Calls `body(tokens, count)`, with a constant count <= kMost, on all tokens from the block at `begin` on.
template <int kBlock, int kMost = smaller(kBlock, 4), class Body>
LOWBIT_INLINE void for_few_tokens(const MatmulArgs& product, size_t begin, const Body& body) {
  for (size_t block = begin; block < product.tokens; block += kBlock) {
    const size_t size = smaller<size_t>(product.tokens - block, kBlock);
    for_blocks<kMost, 2, 1>(
        size, [&](size_t offset, auto count) LOWBIT_LAMBDA { body(TokenSlice{block, size, offset}, count); });
  }
}

}  // namespace
}  // namespace lowbit

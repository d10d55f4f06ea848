#pragma once

#include "kernels/generic/caching.h"
#include "kernels/generic/few_tokens.h"
#include "kernels/generic/output_tile.h"

/// How the decode kernels read weights from memory: streams, passes and prefetching.
namespace lowbit {
namespace {

constexpr TunedParams kTunesStreams = kMostStreams > 1 ? TunedParams::streams : TunedParams::prefetch;

/// Strips from far-apart parts of a matrix, which a kernel reads at once. Many CPUs get more bandwidth from several
/// sequential streams than from one, if the kernel switches between them every few cache lines.
struct Streams {
  size_t count;
  const std::byte* first_strip;
  size_t byte_stride;
  size_t first_output;
  size_t output_stride;

  LOWBIT_INLINE const std::byte* strip(size_t stream) const { return first_strip + stream * byte_stride; }
  LOWBIT_INLINE size_t output(size_t stream) const { return first_output + stream * output_stride; }
};

LOWBIT_INLINE Streams one_stream(const std::byte* strip, size_t output) {
  return {1, strip, 0, output, 0};
}

/// Calls `body(streams)` on sets of at most `most` strips, which together cover the product's outputs.
template <class Body>
LOWBIT_INLINE void for_streams(const MatmulArgs& product, size_t most, const Body& body) {
  const size_t strip_bytes = product.strip_bytes;
  const size_t strips = parts_of(product.outputs, kTileRows);
  const size_t length = parts_of(strips, most);
  for (size_t i = 0; i < length; ++i) {
    body(Streams{parts_of(strips - i, length), product.weights + i * strip_bytes, length * strip_bytes, i * kTileRows,
                 length * kTileRows});
  }
}

/// What one pass over a strip prefetches. A single pass stays a fixed distance ahead of its reads. If the tokens need
/// several passes, each prefetches its share of the next strip, so that memory is busy during all of them.
struct PassPrefetch {
  size_t start = 0;  ///< In bytes from the start of the strip; 0 for no prefetching.
  size_t passes = 1;

  LOWBIT_INLINE static PassPrefetch of_pass(const MatmulArgs& product, size_t pass, size_t passes) {
    const size_t distance = product.access.prefetch_bytes;
    if (passes == 1 || distance == 0) return {distance, 1};
    return {product.strip_bytes + pass * product.strip_bytes / passes, passes};
  }

  /// Always true on single-stream instruction sets, whose loops are so short that a branch costs more than a prefetch.
  LOWBIT_INLINE bool is_on() const { return kMostStreams == 1 || start != 0; }
  /// How far the prefetch address advances while the pass reads `bytes`.
  LOWBIT_INLINE size_t step(size_t bytes) const { return bytes / passes; }
};

/// The most tokens in one pass over packed tiles. If the panel kernel has registers for only three tokens, unpacking
/// leaves room for two.
constexpr int kPassTokens = kIntegerTokens < 4 ? 2 : 4;

/// `form` with blocks of kPassTokens, so that each pass reads one block.
constexpr ActivationLayout in_passes(ActivationLayout form) {
  form.block_tokens = kPassTokens;
  return form;
}

/// Calls `body(streams, tokens, count, lookahead)` on every pass of a product whose input is `in_passes`. `count` is a
/// constant. Three tokens run as four, which is faster than two passes; the fourth reads the block's padding.
template <class Body>
LOWBIT_INLINE void for_streamed_passes(const MatmulArgs& product, const Body& body) {
  const size_t passes = parts_of(product.tokens, kPassTokens);
  for_streams(product, smaller(product.access.streams, kMostStreams), [&](const Streams& streams) LOWBIT_LAMBDA {
    for (size_t pass = 0, first = 0; pass < passes; ++pass, first += kPassTokens) {
      const TokenSlice tokens{first, smaller<size_t>(kPassTokens, product.tokens - first), 0};
      const PassPrefetch lookahead = PassPrefetch::of_pass(product, pass, passes);
      if (tokens.block_size > 2) {
        body(streams, tokens, Index<kPassTokens>{}, lookahead);
      } else if (tokens.block_size == 2) {
        body(streams, tokens, Index<2>{}, lookahead);
      } else {
        body(streams, tokens, Index<1>{}, lookahead);
      }
    }
  });
}

}  // namespace
}  // namespace lowbit

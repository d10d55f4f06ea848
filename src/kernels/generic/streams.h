#pragma once

#include "kernels/generic/output_tile.h"

namespace lowbit {
namespace {

/// An x86 core reads memory faster from several places than from one, if it turns from one to the next every few cache
/// lines. So the kernel for one token works on up to kMostStreams strips at once, from far-apart parts of its range,
/// and leaves prefetching to the hardware. A kernel with more arithmetic per byte does better on one prefetched strip.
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

/// Calls `body(streams)` until every strip of the product has had its turn.
template <size_t kStreams, class Body>
LOWBIT_INLINE void for_streams(const Product& product, const Body& body) {
  const size_t strip_bytes = product.strip_bytes;
  const size_t strips = parts_of(product.outputs, kTileRows);
  const size_t length = parts_of(strips, kStreams);
  for (size_t i = 0; i < length; ++i) {
    body(Streams{parts_of(strips - i, length), product.weights + i * strip_bytes, length * strip_bytes, i * kTileRows,
                 length * kTileRows});
  }
}

}  // namespace
}  // namespace lowbit

#pragma once

#include "kernels/generic/lanes.h"

/// Block sizes and prefetching. Nothing here changes a result, and prefetching past the end of an array is harmless.
namespace lowbit {
namespace {

constexpr size_t kCacheLine = 64;

/// The part size that splits `items` evenly into as few parts as possible, each of at most `most` items.
LOWBIT_INLINE size_t even_share(size_t items, size_t most) {
  return parts_of(items, parts_of(items, most));
}

template <size_t kBytes>
LOWBIT_INLINE void prefetch(const std::byte* from) {
  LOWBIT_UNROLL for (size_t line = 0; line < kBytes; line += kCacheLine) __builtin_prefetch(from + line);
}

/// Prefetches a range into L2, spread evenly over `steps` calls of `step`.
class SpreadPrefetch {
 public:
  LOWBIT_INLINE SpreadPrefetch(const std::byte* from, size_t bytes, size_t steps)
      : next_(from), end_(from + bytes), lines_per_step_(bytes / kCacheLine / larger<size_t>(steps, 1) + 1) {}

  LOWBIT_INLINE void step() {
    for (size_t line = 0; line < lines_per_step_ && next_ < end_; ++line, next_ += kCacheLine) {
      __builtin_prefetch(next_, 0, 2);
    }
  }

 private:
  const std::byte* next_;
  const std::byte* end_;
  size_t lines_per_step_;
};

}  // namespace
}  // namespace lowbit

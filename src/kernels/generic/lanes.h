#pragma once

#include <type_traits>
#include <utility>

#include "kernels/generic/optional_primitives.h"

/// Loops, partial vectors and reductions that every generic kernel uses.
namespace lowbit {
namespace {

template <class T>
LOWBIT_INLINE constexpr T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class T>
LOWBIT_INLINE constexpr T larger(T a, T b) {
  return a > b ? a : b;
}

/// How many parts of `size` it takes to cover `items`.
LOWBIT_INLINE constexpr size_t parts_of(size_t items, size_t size) {
  return (items + size - 1) / size;
}

template <int kIndex>
struct Index {
  LOWBIT_INLINE constexpr operator int() const { return kIndex; }
};

template <class Body, int... kIndex>
LOWBIT_INLINE void unroll_over(const Body& body, std::integer_sequence<int, kIndex...> /*indices*/) {
  (body(Index<kIndex>{}), ...);
}

/// Calls `body(i)` for i below kCount, where i is a constant that can be a template argument.
template <int kCount, class Body>
LOWBIT_INLINE void unroll(const Body& body) {
  unroll_over(body, std::make_integer_sequence<int, kCount>{});
}

/// Calls `body(first, count)` on blocks that cover `items`, each of the largest size that fits, with a constant count.
/// Every size is a copy of the kernel to compile, so callers name few. The last must be 1.
template <int... kSizes, class Body>
LOWBIT_INLINE void for_blocks(size_t items, const Body& body) {
  size_t first = 0;
  const auto take = [&](auto size) LOWBIT_LAMBDA {
    for (; first + size <= items; first += size) body(first, size);
  };
  (take(Index<kSizes>{}), ...);
}

/// Calls `body(first, count)` on whole vectors and then on the rest.
template <class Body>
LOWBIT_INLINE void for_vectors(size_t items, const Body& body) {
  // With narrow vectors, the loop's own instructions would be a third of most row kernels.
  constexpr size_t kTurn = 16;
  size_t first = 0;
  for (; kLanes <= 4 && items - first >= kTurn; first += kTurn) {
    LOWBIT_UNROLL for (size_t i = 0; i < kTurn; i += kLanes) body(first + i, size_t{kLanes});
  }
  for (; first + kLanes <= items; first += kLanes) body(first, size_t{kLanes});
  if (first < items) body(first, items - first);
}

[[gnu::noinline]] inline void copy_floats(const void* from, size_t count, void* to) {
  __builtin_memcpy(to, from, count * sizeof(float));
}

/// The lanes from `count` on are zero, and their memory is not touched.
LOWBIT_INLINE F32 load_first(const float* from, size_t count) {
  if (count >= kLanes) [[likely]] {
    return load<F32>(from);
  }
  F32 values{};
  copy_floats(from, count, &values);
  return values;
}

LOWBIT_INLINE void store_first(float* to, size_t count, F32 values) {
  if (count >= kLanes) [[likely]] {
    return store(to, values);
  }
  const F32 spilled = values;
  copy_floats(&spilled, count, to);
}

/// Compilers zero a large array with a string instruction, which is slow to start.
template <class Vector, int kRows, int kColumns>
LOWBIT_INLINE void clear(Vector (&tile)[kRows][kColumns]) {
  LOWBIT_UNROLL for (int i = 0; i < kRows * kColumns; ++i) tile[i / kColumns][i % kColumns] = Vector{};
}

/// 0, 1, 2, ...
LOWBIT_INLINE I32 lane_numbers() {
  constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<I32>(kNumbers);
}

template <int kHalf, int... kLane>
LOWBIT_INLINE U32 zip_words(U32 a, U32 b, std::integer_sequence<int, kLane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (kLane / 4 * 4 + 2 * kHalf + kLane % 4 / 2 + kLane % 2 * kLanes)...);
}

/// Four vectors hold a 4 by 4 matrix of words in each of their 16 bytes. This transposes those.
LOWBIT_INLINE void transpose_words(U32 (&rows)[4]) {
  constexpr auto kEachLane = std::make_integer_sequence<int, kLanes>{};
  LOWBIT_UNROLL for (int round = 0; round < 2; ++round) {
    const U32 zipped[] = {zip_words<0>(rows[0], rows[2], kEachLane), zip_words<1>(rows[0], rows[2], kEachLane),
                          zip_words<0>(rows[1], rows[3], kEachLane), zip_words<1>(rows[1], rows[3], kEachLane)};
    LOWBIT_UNROLL for (int i = 0; i < 4; ++i) rows[i] = zipped[i];
  }
}

/// Halves a vector down to four lanes, combining lane i with lane i + half each time.
template <class Vector, class Combine>
LOWBIT_INLINE auto fold_to_four(Vector v, const Combine& combine) {
  if constexpr (sizeof v == 64) {
    return fold_to_four(combine(__builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7),
                                __builtin_shufflevector(v, v, 8, 9, 10, 11, 12, 13, 14, 15)),
                        combine);
  } else if constexpr (sizeof v == 32) {
    return combine(__builtin_shufflevector(v, v, 0, 1, 2, 3), __builtin_shufflevector(v, v, 4, 5, 6, 7));
  } else {
    return v;
  }
}

/// The same, down to one.
template <class Vector, class Combine>
LOWBIT_INLINE auto fold(Vector v, const Combine& combine) {
  const auto four = fold_to_four(v, combine);
  const auto two = combine(four, __builtin_shufflevector(four, four, 2, 3, 0, 1));
  return combine(two, __builtin_shufflevector(two, two, 1, 0, 3, 2))[0];
}

/// Of two vectors whose lanes form segments of kWidth, the first (kHalf = 0) or second half of every segment.
template <int kWidth, int kHalf, class Vector, int... kLane>
LOWBIT_INLINE Vector half_segments(Vector a, Vector b, std::integer_sequence<int, kLane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (kLane / (kWidth / 2) * kWidth + kHalf * kWidth / 2 + kLane % (kWidth / 2))...);
}

/// Lane i of the result is `fold(vectors[i], combine)`, for a fraction of the work of so many folds.
template <int kCount = kLanes, class Vector, class Combine>
LOWBIT_INLINE Vector fold_each(const Vector (&vectors)[kCount], const Combine& combine) {
  if constexpr (kCount == 1) {
    return vectors[0];
  } else {
    constexpr auto kEachLane = std::make_integer_sequence<int, kLanes>{};
    Vector halved[kCount / 2];
    LOWBIT_UNROLL for (int i = 0; i < kCount / 2; ++i) {
      halved[i] = combine(half_segments<kCount, 0>(vectors[2 * i], vectors[2 * i + 1], kEachLane),
                          half_segments<kCount, 1>(vectors[2 * i], vectors[2 * i + 1], kEachLane));
    }
    return fold_each(halved, combine);
  }
}

constexpr auto kPlus = [](auto a, auto b) LOWBIT_LAMBDA { return a + b; };
constexpr auto kLarger = [](auto a, auto b) LOWBIT_LAMBDA { return a > b ? a : b; };

/// A float sum that is the same at any vector width: element i goes to lane i % 16, and the lanes fold by halves.
struct LaneSum {
  static constexpr int kVirtualLanes = 16;
  static constexpr int kVectors = kVirtualLanes / kLanes;

  F32 parts[kVectors] = {};

  LOWBIT_INLINE F32 one_vector() {
    LOWBIT_UNROLL for (int half = kVectors / 2; half > 0; half /= 2) {
      LOWBIT_UNROLL for (int v = 0; v < half; ++v) parts[v] += parts[v + half];
    }
    return parts[0];
  }

  LOWBIT_INLINE float total() { return fold(one_vector(), kPlus); }
};

}  // namespace
}  // namespace lowbit

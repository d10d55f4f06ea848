#pragma once

#include <cstddef>

#include "base/memory.h"

namespace lowbit {

inline constexpr size_t kFloatsPerLine = 16;

/// Up to this many rows, row-wise work takes less time than a barrier, so one thread does it all.
inline constexpr size_t kMostRowsAlone = 4;

/// A view of activations, [rows, columns], with a row per token. `stride` is in floats.
struct Matrix {
  float* data = nullptr;
  size_t rows = 0;
  size_t columns = 0;
  size_t stride = 0;

  float* operator[](size_t row) const { return data + row * stride; }

  Matrix first_rows(size_t count) const { return {data, count, columns, stride}; }
  Matrix row_range(size_t first, size_t count) const { return {data + first * stride, count, columns, stride}; }
  Matrix column_range(size_t first, size_t count) const { return {data + first, rows, count, stride}; }
};

/// Rows are an odd number of cache lines apart, so that a column of them does not fall into one cache set.
inline Matrix matrix_in(Buffer& buffer, size_t rows, size_t columns) {
  const size_t stride = (ceil_div(columns, kFloatsPerLine) | 1) * kFloatsPerLine;
  return {buffer.room_for<float>(rows * stride), rows, columns, stride};
}

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <span>

#include "base/memory.h"
#include "base/thread_pool.h"
#include "ops/matrix.h"

/// Matrices of f32, and their products on the engine's kernels: the same bits on any CPU and any number of threads.
namespace lowbit {

/// A matrix that owns its memory, which starts as zeros.
class Floats : public Matrix {
 public:
  Floats() = default;
  Floats(size_t row_count, size_t column_count) {
    static_cast<Matrix&>(*this) = matrix_in(memory_, row_count, column_count);
  }

 private:
  Buffer memory_;
};

void transpose(const Matrix& from, const Matrix& to);
Floats transposed(const Matrix& matrix);

/// y += factor x
inline void add_multiple(const float* __restrict x, float factor, size_t count, float* __restrict y) {
  for (size_t i = 0; i < count; ++i) y[i] += factor * x[i];
}

float dot_product(const float* a, const float* b, size_t count);

/// c += factor a b, on the calling thread.
void add_product(const Matrix& a, const Matrix& b, float factor, const Matrix& c);
void add_product(const Matrix& a, const Matrix& b, float factor, const Matrix& c, ThreadPool& pool);

/// aᵀ b, with each of their rows counted by its weight, if there are any. If they are one matrix, it is half the work.
Floats transposed_product(const Matrix& a, const Matrix& b, ThreadPool& pool, std::span<const float> weights = {});

}  // namespace lowbit

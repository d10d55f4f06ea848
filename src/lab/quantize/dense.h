#pragma once

#include <cstddef>
#include <span>

#include "base/memory.h"
#include "base/thread_pool.h"
#include "kernels/isa.h"
#include "ops/matrix.h"

/// Matrices of f32, and their products on the engine's kernels: the same bits on any CPU and any number of threads.
namespace lowbit {

/// The instruction set, thread pool and f32 kernel to compute with. None of them changes a result.
struct ComputeContext {
  ComputeContext(const Isa& instruction_set, ThreadPool& threads);

  const Isa& isa;
  ThreadPool& pool;
  const MatmulKernel& float_kernel;
};

/// A matrix that owns its memory, which starts as zeros.
class Floats : public Matrix {
 public:
  Floats() = default;
  Floats(size_t row_count, size_t column_count);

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

/// c[m, n] += factor * a[m, k] b[k, n]. The overload that takes a kernel runs on the calling thread.
void add_product(const Matrix& a, const Matrix& b, float factor, const Matrix& c, const MatmulKernel& kernel);
void add_product(const Matrix& a, const Matrix& b, float factor, const Matrix& c, const ComputeContext& compute);

/// aᵀ diag(weights) b, for a[k, m] and b[k, n]. Empty weights are all 1. If a and b are the same, the work is halved.
Floats transposed_product(const Matrix& a, const Matrix& b, const ComputeContext& compute,
                          std::span<const float> weights = {});

}  // namespace lowbit

#pragma once

#include <initializer_list>
#include <vector>

#include "base/memory.h"
#include "base/thread_pool.h"
#include "ops/matrix_unit.h"
#include "ops/product.h"

namespace lowbit {

/// Applies Linears to activations across a pool's threads, and owns the memory that this takes.
class Multiplier {
 public:
  struct Projection {
    const Linear& linear;
    Matrix y;
  };

  Multiplier(const Isa& isa, ThreadPool& pool);

  /// Linears that read the same input share its quantization and one parallel loop.
  void multiply(const Matrix& x, std::initializer_list<Projection> projections);

  /// y = activation(gate x) * (up x), finished while each stretch of it is still in the cache.
  void multiply_gated(const Matrix& x, const Linear& gate, const Linear& up, Gate activation, const Matrix& y);

 private:
  /// A Linear with its input made ready.
  struct Job {
    const Linear* linear;
    KernelInput input{};
    KernelInput matrix_input{};  ///< For the workers on the matrix unit, if it has a kernel.
    Matrix reduced{};            ///< V x, if there is a low-rank branch.
  };

  struct WorkerMemory {
    KernelCaller caller;
    Buffer ups{}, branch{};
  };

  /// Makes every job's input ready, and calls `compute(outputs_per_item)`.
  template <class Compute>
  void run_jobs(const Matrix& x, const Compute& compute);
  void prepare_job(size_t index, const Matrix& x, bool uses_matrix_unit);
  KernelInput prepare(const Matrix& x, const InputFormat& format, const MatmulKernel& kernel);
  Matrix reduce(const Matrix& x, const Linear& v, Buffer& buffer);
  /// The unit that threads share out: whole strips of every job.
  size_t outputs_per_item() const;
  /// Fills `y` with the outputs from `first_output` on, which starts a strip.
  void run(const Job& job, size_t first_output, const Matrix& y, int worker);
  /// The same for a factor of a low-rank branch.
  void run_factor(const Linear& factor, const Matrix& x, size_t first_output, const Matrix& y, int worker);

  const RowKernels& rows_;
  ThreadPool& pool_;
  MatrixUnit matrix_unit_;
  std::vector<Job> jobs_;
  std::vector<Buffer> reduced_;  ///< By job.
  std::vector<InputPreparer> preparers_;
  size_t busy_preparers_ = 0;
  std::vector<WorkerMemory> workers_;
};

}  // namespace lowbit

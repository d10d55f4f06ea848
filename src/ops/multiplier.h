#pragma once

#include <initializer_list>
#include <vector>

#include "base/memory.h"
#include "base/thread_pool.h"
#include "ops/linear.h"
#include "ops/matrix.h"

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
  /// A Linear with its kernel chosen and its input made ready.
  struct Job {
    const Linear* linear;
    const MatmulKernel* kernel;
    Matrix x;
    const std::byte* prepared = nullptr;
    Matrix reduced{};  ///< V x, if there is a low-rank branch.
  };

  struct JobMemory {
    Buffer rounded, scales, prepared, reduced;
  };

  struct WorkerMemory {
    Buffer scratch{kMatmulScratchBytes};
    Buffer ups, row_scales, branch;
  };

  void add_job(const Matrix& x, const Linear& linear);
  void prepare(Job& job, JobMemory& memory);
  Matrix reduce(const Matrix& x, const Linear& v, Buffer& buffer);
  /// The unit that threads share out: whole strips of every job.
  size_t outputs_per_item() const;
  /// These fill `y` with the outputs from `first_output` on, which starts a strip.
  void run(const Job& job, size_t first_output, const Matrix& y, int worker);
  void run_kernel(const Job& job, size_t first_output, const Matrix& y, int worker);

  const RowKernels& rows_;
  ThreadPool& pool_;
  std::vector<Job> jobs_;
  std::vector<JobMemory> job_memory_;
  std::vector<WorkerMemory> workers_;
};

}  // namespace lowbit

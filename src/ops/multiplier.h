#pragma once

#include <initializer_list>
#include <vector>

#include "base/memory.h"
#include "base/thread_pool.h"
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
    KernelInput input;
    Matrix reduced{};  ///< V x, if there is a low-rank branch.
  };

  struct JobMemory {
    InputPreparer preparer;
    bool has_prepared = false;
    Buffer reduced;
  };

  struct WorkerMemory {
    KernelCaller caller;
    Buffer ups{}, branch{};
  };

  void add_job(const Matrix& x, const Linear& linear);
  KernelInput prepare(const Matrix& x, const Linear& linear);
  Matrix reduce(const Matrix& x, const Linear& v, Buffer& buffer);
  /// The unit that threads share out: whole strips of every job.
  size_t outputs_per_item() const;
  /// Fills `y` with the outputs from `first_output` on, which starts a strip.
  void run(const Job& job, size_t first_output, const Matrix& y, int worker);
  /// The same for a factor of a low-rank branch.
  void run_factor(const Linear& factor, const Matrix& x, size_t first_output, const Matrix& y, int worker);

  const RowKernels& rows_;
  ThreadPool& pool_;
  std::vector<Job> jobs_;
  std::vector<JobMemory> job_memory_;
  std::vector<WorkerMemory> workers_;
};

}  // namespace lowbit

#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <utility>
#include <vector>

#include "base/countdowns.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "ops/kernel_choices.h"
#include "ops/product.h"

namespace lowbit {

/// Applies Linears to activations across a pool's threads, and owns the memory that this takes.
class Multiplier {
 public:
  /// Consecutive rows of x whose products get an adapter's branches added, one for each linear or null.
  struct AdaptedRows {
    size_t first;
    size_t count;
    std::span<const std::unique_ptr<const LowRankBranch>> branches;
  };

  /// y = W x for one linear, or y = activation(gate x) * (up x) for the two linears gate and up.
  struct RowGroup {
    std::span<const Linear> linears;
    Matrix x;                ///< [rows, inputs]
    Matrix y;                ///< [rows, outputs]
    bool activates = false;  ///< With one linear: y = activation(W x).
    std::span<const AdaptedRows> adapted{};
  };

  /// Work that follows a product head by head, in the same parallel loop. `finish(projection, head)` is called once for
  /// each `head_size` outputs, as soon as they are complete.
  struct HeadEpilogue {
    size_t head_size;
    std::function<void(size_t projection, size_t head)> finish;
  };

  /// Without an autotuner it takes the likeliest kernels, and times nothing.
  Multiplier(const Isa& isa, ThreadPool& pool, Autotuner* autotuner = nullptr);

  /// ys[i] = linears[i] x. They share the rotation and quantization of x, and one parallel loop.
  void multiply(const Matrix& x, std::span<const Linear> linears, std::initializer_list<Matrix> ys,
                const HeadEpilogue* heads = nullptr, std::span<const AdaptedRows> adapted = {});

  /// The product of RowGroup. A gated one is finished while each stretch of it is still in the cache.
  void multiply(const RowGroup& group, Gate activation = {});

  /// The products of groups with matrices of one shape, such as experts and their rows, in one parallel loop.
  void multiply_groups(std::span<const RowGroup> groups, Gate activation = {});

  /// x as the weights meet it before it is rounded: rotated, if they have a rotation. It lasts until the next call of
  /// any member.
  Matrix input_for(const Linear& linear, const Matrix& x);

 private:
  /// A Linear with its input made ready.
  struct Job {
    const Linear* linear;
    Matrix x;
    KernelInput input{};
    KernelInput matrix_input{};  ///< For the workers on the matrix unit, if it has a kernel.
    Matrix reduced{};            ///< V x, if there is a low-rank branch.
  };

  /// A x for one job and some of its rows.
  struct ReducedRows {
    const Job* job;
    size_t first;
    const LowRankBranch* branch;
    Matrix reduced;
  };

  /// What one call of a kernel computes.
  struct Piece {
    size_t first_token;
    size_t tokens;
    size_t first_output;
    size_t outputs;

    Matrix of(const Matrix& y) const { return y.row_range(first_token, tokens).column_range(first_output, outputs); }
  };

  struct WorkerMemory {
    KernelCaller caller;
    Buffer ups{}, branch{};
  };

  /// One row of an input, on its way to `rotated`.
  struct RowToRotate {
    const InputRotation* rotation;
    const float* x;
    float* rotated;
  };

  /// Replaces the x of each job whose weights have a rotation. Neighbours with the same x and rotation share the
  /// result.
  void rotate_inputs();
  /// An adapter reads its input before any rotation.
  void reduce_adapted(std::span<const AdaptedRows> adapted);
  /// Makes every job's input ready, and calls `compute()`.
  template <class Compute>
  void run_jobs(std::span<const AdaptedRows> adapted, const Compute& compute);
  const KernelRace& race_for(const Linear& linear, size_t tokens);
  void start_job(size_t index, const KernelChoice& choice);
  void prepare_inputs();
  KernelInput start_input(const Matrix& x, const InputFormat& format, const MatmulKernel& kernel,
                          const MemoryAccess& access);
  Matrix reduce(const Matrix& x, const Linear& v, Buffer& buffer);
  /// Calls `body(piece, worker)` in one parallel loop, on pieces of whole items that cover so many outputs.
  template <class Body>
  void for_pieces(size_t tokens, size_t outputs, const Body& body);
  void finish_heads(const HeadEpilogue& heads, size_t projection, size_t first_counter, const Piece& piece,
                    size_t tokens);
  /// A piece of a RowGroup's product, whose first job this is.
  void run_group(const RowGroup& group, const Job* jobs, Gate activation, const Piece& piece, int worker);
  /// Fills `y` with a piece of the job's product.
  void run(const Job& job, const Piece& piece, const Matrix& y, int worker);
  /// y += U reduced
  void add_branch(const Linear& u, const Matrix& reduced, size_t first_output, const Matrix& y, int worker);
  /// y = factor x, for V or U of a low-rank branch.
  void run_factor(const Linear& factor, const Matrix& x, size_t first_output, const Matrix& y, int worker);

  const RowKernels& rows_;
  ThreadPool& pool_;
  Autotuner idle_autotuner_{{.measures = false}};
  Autotuner& autotuner_;
  /// By the kernel for one token, which stands for the layout and the activations, and by BatchSizeBucket.
  std::map<std::pair<const MatmulKernel*, size_t>, KernelRace> races_;
  std::vector<Job> jobs_;
  /// The unit that threads share out: whole strips of every job, and whole cache lines of y.
  size_t outputs_per_item_ = kFloatsPerLine;
  std::vector<Buffer> reduced_;  ///< By job.
  std::vector<ReducedRows> adapted_;
  std::vector<Buffer> adapted_memory_;
  std::vector<Buffer> rotated_;  ///< By distinct rotated input.
  std::vector<RowToRotate> rows_to_rotate_;
  std::vector<InputPreparer> preparers_;
  size_t busy_preparers_ = 0;
  std::vector<std::pair<size_t, size_t>> input_blocks_;  ///< Each is a preparer, and a block of its tokens.
  Countdowns unfinished_heads_;
  std::vector<WorkerMemory> workers_;
};

}  // namespace lowbit

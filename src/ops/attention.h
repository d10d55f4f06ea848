#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/countdowns.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "ops/kernel_choices.h"
#include "ops/product.h"
#include "ops/state/state_store.h"

namespace lowbit {

/// Attention over a KV cache, across a pool's threads. It is causal, except where a Place has a `visible_end`.
class Attention {
 public:
  Attention(const StateStore& state, const Isa& isa, ThreadPool& pool, Autotuner& autotuner);

  /// outputs = softmax(scale Q Kᵀ) V, where `queries` and `outputs` are [rows, query heads * head size]. Row i has the
  /// sequence and position places[i], whose K and V are already in KV cache number `cache`. `sinks` is empty, or has a
  /// score for each query head that enters only the softmax's denominator.
  void attend(size_t cache, float scale, std::span<const float> sinks, std::span<const Place> places,
              const Matrix& queries, const Matrix& outputs);

  /// The bytes read and the multiply-adds of the last call of `attend`.
  Demand demand(std::span<const Place> places) const;

 private:
  /// Consecutive tokens of one sequence, with the query heads of one KV head. `queries` and `outputs` are [tokens,
  /// group_ * head size].
  struct Task {
    size_t kv_head;
    Place first;
    Matrix queries;
    Matrix outputs;
    size_t first_chunk;
    size_t end_chunk;

    size_t chunks() const { return end_chunk - first_chunk; }
  };

  struct WorkerMemory {
    KernelCaller caller;
    InputPreparer preparer{};
    /// The five below lie end to end in this. On AMD's Zen, lines of separate mappings may share a tag of the
    /// first-level cache's way predictor, and then evict each other at every access.
    Buffer all{};
    float *queries{}, *chunk{}, *total{}, *scores{};
    std::byte* scratch{};
    std::vector<VisibleSlots> visible{};
  };

  void plan(std::span<const Place> places, const Matrix& queries, const Matrix& outputs);
  /// For tasks of up to this many queries.
  void lay_out(WorkerMemory& memory, size_t queries) const;
  const KernelRace& race_for(size_t queries);
  void run_whole_tasks();
  void run_split_tasks();

  /// The position after the last that a token attends to. A window reaches as far ahead as behind.
  size_t visible_end(const Place& first, size_t tokens_later = 0) const;
  size_t query_count(const Task& task) const { return task.queries.rows * group_; }
  size_t softmax_floats(size_t queries) const;
  SoftmaxState softmax_at(float* memory, size_t queries) const;
  SoftmaxState empty_total(const Task& task, WorkerMemory& memory) const;
  /// Copies the task's queries into [tokens * group_, head size], with the padded head size as the stride.
  KernelInput gather_queries(const Task& task, WorkerMemory& memory) const;
  void attend_chunk(const Task& task, size_t chunk, const KernelInput& queries, WorkerMemory& memory,
                    const SoftmaxState& result) const;
  void write_outputs(const Task& task, const SoftmaxState& total) const;

  const StateStore& state_;
  /// For each cache whose keys are packed matrices: a Linear with the shape of a chunk of keys, used to choose kernels.
  std::vector<std::optional<Linear>> key_matrices_;
  const RowKernels& rows_;
  ThreadPool& pool_;
  Autotuner& autotuner_;
  /// Keyed by head size and by the BatchSizeBucket of a task's query count.
  std::map<std::pair<size_t, size_t>, KernelRace> races_;

  // These are valid during one call of `attend`.
  size_t cache_ = 0;
  const KvLayout* layout_ = nullptr;
  const Linear* packed_keys_ = nullptr;  ///< Null unless a matrix kernel scores the keys.
  size_t group_ = 1;                     ///< Query heads per key-value head.
  float scale_ = 1;
  std::span<const float> sinks_;
  KernelChoice choice_;  ///< It has a kernel only for packed keys.
  std::vector<Task> tasks_;
  std::vector<WorkerMemory> workers_;
  Buffer split_results_;
  Countdowns unfinished_tasks_;
};

}  // namespace lowbit

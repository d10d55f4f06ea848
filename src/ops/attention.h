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

/// Causal attention over a KV cache, across a pool's threads.
class Attention {
 public:
  Attention(const KvCache& cache, size_t query_heads, float scale, const Isa& isa, ThreadPool& pool,
            Autotuner* autotuner = nullptr);

  /// Row i of `queries` stands at places[i], whose key and value are already in the cache.
  void attend(size_t layer, std::span<const Place> places, const Matrix& queries, const Matrix& outputs);

  Demand demand(size_t layer, std::span<const Place> places) const;

 private:
  /// Consecutive tokens of one sequence, with the query heads of one key-value head.
  struct Task {
    size_t layer;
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
    Buffer queries{}, chunk{}, total{}, scores{}, scratch{};
    std::vector<Visible> visible{};
  };

  void plan(size_t layer, std::span<const Place> places, const Matrix& queries, const Matrix& outputs);
  const KernelRace& race_for(size_t queries);
  void run_whole_tasks();
  void run_split_tasks();

  size_t query_count(const Task& task) const { return task.queries.rows * group_; }
  size_t softmax_floats(size_t queries) const;
  Softmax softmax_at(float* memory, size_t queries) const;
  Softmax empty_total(const Task& task, WorkerMemory& memory) const;
  /// Their rows are a padded head apart.
  KernelInput gather_queries(const Task& task, WorkerMemory& memory) const;
  void attend_chunk(const Task& task, size_t chunk, const KernelInput& queries, WorkerMemory& memory,
                    const Softmax& result) const;
  void write_outputs(const Task& task, const Softmax& total) const;

  const KvCache& cache_;
  size_t group_;  ///< Query heads per key-value head.
  float scale_;
  std::optional<Linear> packed_keys_;  ///< Any chunk of them, for its choice of kernels.
  const RowKernels& rows_;
  ThreadPool& pool_;
  Autotuner idle_autotuner_{{.measures = false}};
  Autotuner& autotuner_;
  std::map<size_t, KernelRace> races_;  ///< By the TokenClass of a task's queries.
  KernelChoice choice_;                 ///< For the layer at hand. It has a kernel only for packed keys.
  std::vector<Task> tasks_;
  std::vector<WorkerMemory> workers_;
  Buffer split_results_;
  Countdowns unfinished_tasks_;
};

}  // namespace lowbit

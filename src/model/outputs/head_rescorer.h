#pragma once

#include <vector>

#include "base/thread_pool.h"
#include "ops/product.h"

namespace lowbit {

/// The per-step half of head screening: recomputes exactly the top logits of the low-precision copy of the output head.
class HeadRescorer {
 public:
  HeadRescorer(const RowKernels& kernels, ThreadPool& pool) : kernels_(kernels), pool_(pool) {}

  /// `x` is [tokens, width], and `logits` is [tokens, vocabulary] from the copy. Each token's top logits are replaced
  /// by the exact head's, with ties going to the lower id. The others are clamped to just below the least of those.
  void rescore(const Linear& head, const Matrix& x, const Matrix& logits);

 private:
  struct ScoredRow {
    float logit;
    size_t row;
  };

  /// Aligned so that threads write to no common cache line.
  struct alignas(64) Worker {
    KernelCaller caller;
    Buffer strip{};
    std::vector<ScoredRow> best{};
    float floor = 0;  ///< No logit below this can be among the top ones.
  };

  /// Fills `chosen_` with the top `count_` logits, sorted by token id.
  void choose(const float* logits);
  void keep_best(std::vector<ScoredRow>& rows) const;
  void score_chosen(const Matrix& token);
  void write_back(float* logits) const;

  const RowKernels& kernels_;
  ThreadPool& pool_;
  const Linear* head_ = nullptr;
  size_t count_ = 0;  ///< The number of logits that are recomputed exactly.
  InputPreparer preparer_;
  std::vector<Worker> workers_;
  std::vector<ScoredRow> chosen_;
};

}  // namespace lowbit

#pragma once

#include <vector>

#include "base/thread_pool.h"
#include "ops/product.h"

namespace lowbit {

/// The half of head screening that each step does: the head itself scores the rows that its coarse copy ranks best.
class HeadRescorer {
 public:
  HeadRescorer(const Linear& head, const RowKernels& kernels, ThreadPool& pool);

  /// `logits` are the copy's for the tokens of `x`. Each token's best become the head's own, bit for bit, with ties
  /// going to the lower id. The others stay, but are lowered where they would not be below all of those.
  void rescore(const Matrix& x, const Matrix& logits);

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
    float floor = 0;  ///< No row below this can be among the best.
  };

  /// Fills `chosen_`, in the order of the rows.
  void choose(const float* logits);
  void keep_best(std::vector<ScoredRow>& rows) const;
  void score_chosen(const Matrix& token);
  void write_back(float* logits) const;

  const Linear& head_;
  const RowKernels& kernels_;
  ThreadPool& pool_;
  const size_t count_;
  InputPreparer preparer_;
  std::vector<Worker> workers_;
  std::vector<ScoredRow> chosen_;
};

}  // namespace lowbit

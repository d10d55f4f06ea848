#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "lab/eval/perplexity.h"

namespace lowbit {

/// Accumulates the loss and KL divergence of rows of logits. Rows are scored in parallel and summed in order.
class Scorer {
 public:
  /// Of one row, or the sum of several.
  struct Score {
    double loss = 0;
    double reference_loss = 0;
    double kl = 0;
    size_t agreements = 0;
    uint64_t hash = 0;
  };

  Scorer(size_t vocabulary, ThreadPool& pool);

  /// `logits` is [targets, vocabulary]. `reference` has another model's logits of that shape, in every call or in none.
  /// Returns each row's score.
  std::vector<Score> add(std::span<const Token> targets, std::span<const float> logits,
                         std::span<const float> reference = {});

  /// An Error if no row was added.
  Evaluation result() const;

 private:
  static Score score_row(Token target, std::span<const float> logits, std::span<const float> reference,
                         std::span<float> weights);

  size_t vocabulary_;
  ThreadPool& pool_;
  std::vector<std::vector<float>> weights_;  ///< Per worker.
  Score total_;
  size_t tokens_ = 0;
  bool has_reference_ = false;
};

}  // namespace lowbit

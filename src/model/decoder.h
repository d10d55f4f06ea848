#pragma once

#include <span>
#include <vector>

#include "model/context.h"
#include "model/head_finisher.h"
#include "model/model.h"
#include "model/outputs/head_rescorer.h"
#include "model/profile.h"
#include "model/weights.h"
#include "ops/attention.h"
#include "ops/multiplier.h"

namespace lowbit {

/// The forward pass of every family, and the activations that it works in.
class Decoder {
 public:
  Decoder(const Model& model, KvCache& cache, size_t context_length, ThreadPool& pool, Autotuner& autotuner,
          Observer observer, Profile* profile);

  /// The cache has room for the rows already. `logits` has a row for each that wants them.
  void forward(std::span<const Row> rows, const Matrix& logits);

 private:
  /// Starts `residual_`, and `normed_` for the first layer.
  void embed(std::span<const Row> rows);
  /// Stores a layer's keys and values, and returns its queries.
  Matrix project_and_cache(size_t index);
  /// These two return what they add to the residual.
  Matrix attend(size_t index, const Matrix& queries);
  Matrix feed_forward(size_t index);
  /// residual += post_norm(update), and then normed = next_norm(residual).
  void add_and_normalize(const Matrix& update, const Norm& post_norm, const Norm& next_norm);
  void project_logits(const Matrix& logits);
  void cap_logits(const Matrix& logits);
  void keep_rows_that_want_logits(std::span<const Row> rows, Matrix& queries);

  /// These do nothing with an empty norm.
  void normalize_rows(const Matrix& x, const Norm& norm);
  void normalize(const float* x, const Norm& norm, float* y) const;
  void show(size_t index, Site site, const Matrix& rows) const;

  const ModelSpec& spec_;
  const Weights& weights_;
  const RowKernels& kernels_;
  KvCache& cache_;
  ThreadPool& pool_;
  Multiplier multiplier_;
  Attention attention_;
  HeadFinisher heads_;
  HeadRescorer rescorer_;
  Observer observer_;
  Profiler profiler_;

  std::vector<Place> places_;
  Matrix residual_;
  Matrix normed_;
  struct {
    Buffer residual, normed, queries, keys, values, attended, hidden, update;
  } memory_;
};

}  // namespace lowbit

#pragma once

#include <vector>

#include "base/thread_pool.h"
#include "lab/compare/measurement.h"
#include "model/model.h"

namespace lowbit {

/// Some rows of each of a model's layer matrices, to measure other forms of that model against once it is gone.
class WeightSample {
 public:
  static constexpr size_t kRowsPerMatrix = 32;

  WeightSample(const Model& model, ThreadPool& pool);
  ~WeightSample();

  Histogram histogram() const;

  /// Of the other's weights, with any low-rank branch added back. If it was smoothed, they are held against ours
  /// smoothed alike, which are the ones that it rounded.
  LayerNoise noise_of(const Model& other, bool smoothed, ThreadPool& pool) const;

 private:
  struct Entry;
  std::vector<Entry> entries_;  ///< By the row of the model's TensorTable::projections.
};

}  // namespace lowbit

#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "base/thread_pool.h"
#include "lab/compare/measurement.h"
#include "model/model.h"
#include "model/tensor_table.h"
#include "ops/state/cache_format.h"

namespace lowbit {

/// Watches one pass over a text, and rounds some of its tokens' activations, keys and values as the model does.
class ActivationProbe {
 public:
  /// It samples at least this many tokens, if there are so many, and fewer than twice as many.
  static constexpr size_t kTokens = 100;

  /// It fills the result's noise for those three kinds, and their histograms if asked. The references must outlive it.
  ActivationProbe(const Model& model, const CacheFormats& cache, size_t tokens, bool fills_histograms, ThreadPool& pool,
                  TextResult& result);

  void observe(const Site& site, const Matrix& rows);

 private:
  Noise noise_of(const Site& site, std::span<const float> token) const;

  const TensorTable& table_;
  CacheFormats cache_;
  size_t stride_;
  bool fills_histograms_;
  ThreadPool& pool_;
  TextResult& result_;
  struct Tally {
    ValueKind kind;
    size_t layer;
    size_t index;  ///< Among the layer's sites of that kind.
    size_t tokens = 0;
  };
  std::map<std::pair<Site::Kind, size_t>, Tally> tallies_;  ///< By site.
};

}  // namespace lowbit

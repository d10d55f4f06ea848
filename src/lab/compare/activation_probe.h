#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "base/thread_pool.h"
#include "lab/compare/measurement.h"
#include "model/model.h"
#include "model/observer.h"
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

  void observe(size_t layer, Site site, const Matrix& rows);

 private:
  Noise noise_of(size_t layer, Site site, std::span<const float> token) const;

  const Model& model_;
  CacheFormats cache_;
  size_t stride_;
  bool fills_histograms_;
  ThreadPool& pool_;
  TextResult& result_;
  std::vector<std::array<size_t, kSiteCount>> seen_;  ///< Tokens so far, by layer.
};

}  // namespace lowbit

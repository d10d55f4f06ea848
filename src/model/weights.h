#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "base/memory.h"
#include "base/read_ahead.h"
#include "ops/linear.h"
#include "ops/state/cache_format.h"

namespace lowbit {

class BlobVerifier;

/// The weights of an RMS norm. Empty where a family has no such norm.
using Norm = std::vector<float>;

struct LayerWeights {
  Norm attention_norm;
  Linear query;
  Linear key;
  Linear value;
  Norm query_norm;
  Norm key_norm;
  CacheRanges cache_ranges;
  Norm attended_norm;
  Linear output;
  Norm post_attention_norm;
  Norm ffn_norm;
  Linear gate;
  Linear up;
  Norm hidden_norm;
  Linear down;
  Norm post_ffn_norm;
};

/// A layer's projections, in the order of their use.
inline constexpr std::array kLayerLinears = {&LayerWeights::query,  &LayerWeights::key,  &LayerWeights::value,
                                             &LayerWeights::output, &LayerWeights::gate, &LayerWeights::up,
                                             &LayerWeights::down};

struct Weights {
  Arena memory;
  /// These two are null unless tiles are read in place from a packed file.
  std::unique_ptr<ReadAhead> mapping;
  std::shared_ptr<const BlobVerifier> verifier;
  PackedMatrix embedding;  ///< With a tied head, the same tiles as the head's.
  std::vector<LayerWeights> layers;
  Norm final_norm;
  Linear head;
  std::optional<Linear> coarse_head;  ///< If the head is screened.
};

}  // namespace lowbit

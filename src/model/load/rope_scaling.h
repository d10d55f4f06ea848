#pragma once

#include "model/load/config.h"
#include "model/spec.h"

namespace lowbit {

/// Reads the RoPE of one layer type: "full_attention" or "sliding_attention". It accepts the old keys (rope_theta,
/// rope_scaling) and the new (rope_parameters, perhaps per layer type). An unknown scaling is an Error that names it.
RopeSpec read_rope(const Config& config, size_t head_size, std::string_view layer_type = "full_attention");

/// The RoPE settings as the config states them, before scaling is applied, for conversion to GGUF.
struct StatedRope {
  Config settings;
  std::string kind;
  float base;
  /// What Llama 3's or the proportional scaling divides each pair's frequency by. Empty for any other kind.
  std::vector<float> divisors;
};
StatedRope stated_rope(const Config& config, size_t head_size, std::string_view layer_type = "full_attention");

}  // namespace lowbit

#pragma once

#include "model/load/config.h"
#include "model/spec.h"

namespace lowbit {

/// The RoPE of one kind of layer: "full_attention" or "sliding_attention". It takes the old spelling (rope_theta,
/// rope_scaling) and the new (rope_parameters, perhaps by kind of layer). Unknown scaling is refused by name.
RopeSpec read_rope(const Config& config, size_t head_size, std::string_view layer_type = "full_attention");

/// The same before any scaling, for writing it in other terms.
struct StatedRope {
  Config settings;
  std::string kind;
  float base;
  /// What Llama 3's scaling divides each pair's frequency by. Empty for any other kind.
  std::vector<float> divisors;
};
StatedRope stated_rope(const Config& config, size_t head_size, std::string_view layer_type = "full_attention");

}  // namespace lowbit

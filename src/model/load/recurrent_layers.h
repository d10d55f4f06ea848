#pragma once

#include <functional>

#include "model/family.h"

namespace lowbit {

/// GGUF's KV heads for each layer, where 0 marks a recurrent one. A family with such layers lists it among its keys.
inline constexpr FamilyKey kKvHeadsByLayer{"attention.head_count_kv", "kv_heads_by_layer"};

/// Marks the layers that "layer_types" or kKvHeadsByLayer name as recurrent, and else those that `is_recurrent` picks.
/// It also checks `spec.recurrence`, which the family has read.
void mark_recurrent_layers(const Config& config, ModelSpec& spec,
                           const std::function<bool(size_t layer)>& is_recurrent);

/// Puts kKvHeadsByLayer in place of the one number of KV heads.
void add_kv_heads_by_layer(const ModelSpec& spec, Json& settings);

}  // namespace lowbit

#pragma once

#include <nlohmann/json.hpp>

#include "model/family.h"

namespace lowbit {

/// GGUF's KV heads for each layer, where 0 marks a recurrent one. A family whose layers differ lists it among its keys.
inline constexpr FamilyKey kKvHeadsByLayer{"attention.head_count_kv", "kv_heads_by_layer"};

/// For writing GGUF: puts that list in place of the one number of KV heads.
inline void add_kv_heads_by_layer(const ModelSpec& spec, Json& settings) {
  settings.erase("num_key_value_heads");
  for (const LayerSpec& layer : spec.layers)
    settings[kKvHeadsByLayer.config].push_back(layer.is_recurrent ? 0 : layer.shape.kv_heads);
}

}  // namespace lowbit

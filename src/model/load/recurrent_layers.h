#pragma once

#include <functional>

#include "model/family.h"

namespace lowbit {

/// Marks the layers that "layer_types" or kKvHeadsByLayer name as recurrent, and else those that `is_recurrent` picks.
/// It also checks `spec.recurrence`, which the family has read.
void mark_recurrent_layers(const Config& config, ModelSpec& spec,
                           const std::function<bool(size_t layer)>& is_recurrent);

}  // namespace lowbit

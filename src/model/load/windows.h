#pragma once

#include <cstddef>
#include <functional>

#include "model/load/config.h"
#include "model/spec.h"

namespace lowbit {

/// Sets "sliding_window", if there is one, on the local layers: those that "layer_types" names, or without that list
/// those for which `is_local` is true.
void apply_window(const Config& config, ModelSpec& spec, const std::function<bool(size_t layer)>& is_local);

/// For families whose window covers every layer.
void apply_window_everywhere(const Config& config, ModelSpec& spec);

/// For families whose window is inactive without "use_sliding_window", and then skips "max_window_layers" layers.
void apply_window_if_switched_on(const Config& config, ModelSpec& spec);

}  // namespace lowbit

#include "model/load/windows.h"

#include <algorithm>

#include <fmt/format.h>

namespace lowbit {

void apply_window(const Config& config, ModelSpec& spec, const std::function<bool(size_t layer)>& is_local) {
  const auto types = config.texts("layer_types");
  const auto is_known = [](const std::string& type) { return type == "sliding_attention" || type == "full_attention"; };
  if (types && (types->size() != spec.layers.size() || !std::ranges::all_of(*types, is_known))) {
    config.reject("layer_types", fmt::format("{} of full_attention or sliding_attention", spec.layers.size()));
  }
  const size_t window = config.count("sliding_window").value_or(0);
  for (size_t layer = 0; layer < spec.layers.size(); ++layer) {
    if (types ? (*types)[layer] == "sliding_attention" : is_local(layer)) spec.layers[layer].window = window;
  }
}

void apply_window_everywhere(const Config& config, ModelSpec& spec) {
  apply_window(config, spec, [](size_t) { return true; });
}

void apply_window_if_switched_on(const Config& config, ModelSpec& spec) {
  if (!config.flag("use_sliding_window").value_or(false)) return;
  const size_t first_local = config.count("max_window_layers").value_or(0);
  apply_window(config, spec, [=](size_t layer) { return layer >= first_local; });
}

}  // namespace lowbit

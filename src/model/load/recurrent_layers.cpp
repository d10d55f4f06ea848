#include "model/load/recurrent_layers.h"

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "model/load/kv_heads_by_layer.h"
#include "model/load/read_spec.h"

namespace lowbit {
namespace {

/// Well above any real model. They bound the state that a file can ask for.
constexpr size_t kMostTaps = 64;
constexpr size_t kMostRecurrentHeads = 4096;

void check_sizes(const Config& config, const RecurrenceSpec& sizes) {
  check_head_size(config, std::max(sizes.key_size, sizes.value_size));
  const bool has_whole_groups =
      sizes.key_heads == 0 || (sizes.value_heads % sizes.key_heads == 0 && sizes.value_size != 0);
  if (sizes.taps >= 2 && sizes.taps <= kMostTaps && sizes.value_heads <= kMostRecurrentHeads && has_whole_groups)
    return;
  fail(
      "{} has recurrent layers of {} taps, and of {} value heads for {} key heads, with values of size {}; download or "
      "convert the model again",
      config.origin(), sizes.taps, sizes.value_heads, sizes.key_heads, sizes.value_size);
}

bool names_recurrent_layer(const Config& config, const std::string& type) {
  if (type == "full_attention" || type == "attention") return false;
  if (type == "linear_attention" || type == "mamba" || type == "conv") return true;
  config.reject("layer_types", "layers of full attention and recurrent layers");
}

}  // namespace

void mark_recurrent_layers(const Config& config, ModelSpec& spec,
                           const std::function<bool(size_t layer)>& is_recurrent) {
  check_sizes(config, spec.recurrence);
  const size_t count = spec.layers.size();
  const auto types = config.texts("layer_types");
  if (types && types->size() != count) config.reject("layer_types", fmt::format("a list of {}", count));
  const auto kv_heads = config.by_layer(kKvHeadsByLayer.config, count).value_or(std::vector(count, spec.kv_heads));
  const bool marks_by_zero = std::ranges::min(kv_heads) == 0;
  for (size_t index = 0; index < count; ++index) {
    LayerSpec& layer = spec.layers[index];
    layer.is_recurrent = types           ? names_recurrent_layer(config, (*types)[index])
                         : marks_by_zero ? kv_heads[index] == 0
                                         : is_recurrent(index);
    if (!layer.is_recurrent && kv_heads[index] != 0) spec.kv_heads = layer.shape.kv_heads = kv_heads[index];
  }
}

}  // namespace lowbit

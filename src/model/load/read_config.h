#pragma once

#include <string_view>

#include "model/load/config.h"

namespace lowbit {

class Checkpoint;

/// A folder's config.json (of a multimodal model, the text part), or a GGUF file's metadata in the same form.
/// For GGUF, "gguf_architecture" takes the place of "model_type".
Config read_config(const Checkpoint& checkpoint);

/// Whether a GGUF tensor holds a setting, such as rope_freqs.weight, and so is consumed by read_config.
bool is_setting_tensor(std::string_view name);

/// The GGUF key (without its architecture prefix) or tensor that holds a setting such as "/rope_scaling/factor".
std::string_view gguf_name_of(std::string_view setting);

/// Parses built-in settings, such as a family's defaults, from JSON text.
Config parse_config(std::string_view json);

}  // namespace lowbit

#pragma once

#include <string_view>

#include "model/load/config.h"

namespace lowbit {

class Checkpoint;

/// A folder's config.json (of a multimodal model, the text part), or a GGUF file's metadata in the same form.
/// For GGUF, "gguf_architecture" takes the place of "model_type".
Config read_config(const Checkpoint& checkpoint);

/// GGUF keeps some settings in tensors, which read_config has read.
bool is_setting_tensor(std::string_view name);

/// The GGUF key, less its architecture, or the tensor that holds a setting such as "/rope_scaling/factor".
std::string_view gguf_name_of(std::string_view setting);

/// The same settings from JSON text of our own.
Config parse_config(std::string_view json);

}  // namespace lowbit

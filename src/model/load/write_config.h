#pragma once

#include <string>
#include <utility>
#include <vector>

#include "io/gguf_writer.h"
#include "model/load/plan.h"

namespace lowbit {

/// The family whose GGUF files a model's would be.
const Family& gguf_family(const Family& family);

/// Settings that GGUF keeps in tensors, by name.
using SettingTensors = std::vector<std::pair<std::string, std::vector<float>>>;

/// Adds the architecture and settings of a model from a folder. One that changes the answer, and that llama.cpp would
/// not read from a file, is an Error that names it.
SettingTensors write_gguf_config(const ModelPlan& plan, GgufWriter& gguf);

}  // namespace lowbit

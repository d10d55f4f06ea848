#pragma once

#include <string>
#include <utility>
#include <vector>

#include "io/gguf_writer.h"
#include "model/load/plan.h"

namespace lowbit {

/// The family that a model of this family belongs to once it is written as GGUF.
const Family& gguf_family(const Family& family);

/// Settings that GGUF keeps in tensors, by name.
using SettingTensors = std::vector<std::pair<std::string, std::vector<float>>>;

/// Writes the architecture and settings of a Hugging Face model as GGUF keys. A setting that affects the logits but
/// that llama.cpp would not read is an Error that names it.
SettingTensors write_gguf_config(const ModelPlan& plan, GgufWriter& gguf);

}  // namespace lowbit

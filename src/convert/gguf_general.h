#pragma once

#include "io/checkpoint.h"
#include "io/gguf_writer.h"
#include "model/load/plan.h"
#include "model/load/presets.h"

namespace lowbit {

/// general.type, general.name and the parts of that name, as llama.cpp's converter derives them from a folder.
void add_gguf_name(const Checkpoint& checkpoint, const ModelPlan& plan, GgufWriter& gguf);

/// general.file_type, which is llama.cpp's number for the format of most of the layers' weights, and
/// general.quantization_version. The checkpoint is a packed file.
void add_gguf_file_type(const Checkpoint& checkpoint, const ModelPlan& plan, const Preset* preset, GgufWriter& gguf);

}  // namespace lowbit

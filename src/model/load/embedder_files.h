#pragma once

#include <optional>

#include "io/checkpoint.h"
#include "io/gguf_writer.h"
#include "model/family.h"
#include "model/load/plan.h"

namespace lowbit {

/// From a folder's sentence-transformers files, or from a GGUF file's keys. Nothing for a model that only generates.
std::optional<EmbedderSpec> read_embedder(const Checkpoint& checkpoint, const Config& config, const Family& family);

/// For a folder that is written as GGUF: adds llama.cpp's keys, and the folder's own files for what those cannot say.
void write_gguf_embedder(const Checkpoint& checkpoint, const ModelPlan& plan, GgufWriter& gguf);

}  // namespace lowbit

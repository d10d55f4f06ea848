#pragma once

#include "model/family.h"
#include "model/load/config.h"
#include "model/spec.h"

namespace lowbit {

class Checkpoint;

/// A model's architecture and hyperparameters, read without touching any weight.
struct ModelSettings {
  const Family& family;
  /// Includes the family's defaults.
  Config config;
  ModelSpec spec;
};

ModelSettings read_settings(const Checkpoint& checkpoint);

/// Reads all of the spec but the vocabulary size, which comes from the embedding table. An unsupported setting that
/// would change the logits is an Error that names it.
ModelSpec read_spec(const Config& config, const Family& family);

/// An Error past the limit, which bounds what is allocated before the tensors' shapes confirm the settings.
void check_head_size(const Config& config, size_t head_size);

/// The layers at the end of a GGUF file that predict further tokens, and are no part of the model's own pass.
size_t nextn_layers(const Config& config);

/// Whether a folder states a quantization other than gpt-oss's MXFP4 experts. Of those, lowbit reads BitNet's.
bool is_ternary_folder(const Config& config);

}  // namespace lowbit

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

}  // namespace lowbit

#pragma once

#include "model/family.h"
#include "model/load/config.h"
#include "model/spec.h"

namespace lowbit {

class Checkpoint;

/// What a checkpoint says of its model, before any weight is looked at.
struct ModelSettings {
  const Family& family;
  /// With the family's defaults.
  Config config;
  ModelSpec spec;
};

ModelSettings read_settings(const Checkpoint& checkpoint);

/// All of the spec but the vocabulary, which the embedding table gives. A setting that would change the answer and
/// that the decoder lacks is refused by name.
ModelSpec read_spec(const Config& config, const Family& family);

}  // namespace lowbit

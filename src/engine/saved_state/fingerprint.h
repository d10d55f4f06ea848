#pragma once

#include <cstdint>
#include <string>

#include "model/context.h"

namespace lowbit {

/// What a saved state remembers of its model. It is the same in any release, container, format of weights and layout.
struct ModelIdentity {
  explicit ModelIdentity(const Model& model);

  uint64_t hash = 0;        ///< Saved states hold it, so its definition in docs/library.md can never change.
  std::string description;  ///< For messages alone.
};

/// Covers every weight and setting that keys and values depend on. It reads all of the weights.
uint64_t weights_fingerprint(const Model& model);

/// Equal only for contexts that can take one another's saved caches. `weights` is the model's weights_fingerprint.
uint64_t cache_fingerprint(const Model& model, uint64_t weights, ThreadPool& pool, ContextOptions options);

}  // namespace lowbit

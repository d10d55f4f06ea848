#pragma once

#include <cstdint>
#include <string>

#include "model/context.h"

namespace lowbit {

/// Identifies the model in a saved state. It does not depend on the release, container, weight format or layout.
struct ModelIdentity {
  explicit ModelIdentity(const Model& model);

  uint64_t hash = 0;  ///< Saved states hold it, so its definition in docs/internals/saved-state.md can never change.
  std::string description;  ///< Used only in error messages.
};

/// A hash of every weight and setting that the KV cache depends on. It reads all of the weights.
uint64_t weights_fingerprint(const Model& model);

/// A hash that is equal only for contexts with interchangeable KV caches. `weights` is the model's weights_fingerprint.
uint64_t cache_fingerprint(const Model& model, uint64_t weights, ThreadPool& pool, ContextOptions options);

/// What else decides the cache of a text with pictures. It loads the vision tower.
uint64_t pictures_fingerprint(const Model& model, ThreadPool& pool);

}  // namespace lowbit

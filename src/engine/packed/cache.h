#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/reporter.h"
#include "io/checkpoint.h"
#include "model/model.h"

// Hub models that are quantized on loading, kept as packed files so that this happens once.
namespace lowbit {

/// $LOWBIT_CACHE, else $XDG_CACHE_HOME/lowbit, else ~/.cache/lowbit.
std::filesystem::path cache_folder();

struct CacheEntry {
  /// As "owner/name". Empty for what a killed process left unfinished.
  std::string model;
  std::filesystem::path path;
  uint64_t bytes = 0;
};

/// Sorted by path.
std::vector<CacheEntry> list_cache();

/// The packed form of `source`, which is `model` on the hub, made now unless it is in the cache. Nothing if these
/// options quantize nothing, or, with a notice, if the cache cannot be written.
std::optional<Checkpoint> open_cached(std::string_view model, const Checkpoint& source, const LoadOptions& options,
                                      int threads, Reporter& reporter);

}  // namespace lowbit

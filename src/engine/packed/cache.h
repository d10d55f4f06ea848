#pragma once

#include <cstdint>
#include <filesystem>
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

/// Opens `model`, which was located at `path`. A hub model that these options quantize comes from the cache, made now
/// if need be, and the options then keep its formats. If the cache cannot be written, a notice says so.
Checkpoint open_through_cache(std::string_view model, const std::filesystem::path& path, LoadOptions& options,
                              int threads, Reporter& reporter);

}  // namespace lowbit

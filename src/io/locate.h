#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/reporter.h"
#include "io/checkpoint.h"
#include "io/stores/stored_model.h"

namespace lowbit {

/// Runs before the weights are downloaded, and throws an Error to prevent that. It gets all but the weights: a folder
/// opened with Parts::text_only, or a GGUF with its real headers and dummy tensor data.
using DownloadCheck = std::function<void(const Checkpoint& outline)>;

/// The local path of a MODEL argument. That is an existing file or folder, a name in Ollama's store, a short name, or
/// `owner/name[:file or tag]` or its URL. A model that is in none of the stores is downloaded into the hub's cache.
std::filesystem::path locate_model(std::string_view model, Parts parts, const DownloadCheck& check, Reporter& reporter);

/// The whole models in the hub's cache, and in Ollama's and LM Studio's stores, whether or not we can run them.
std::vector<StoredModel> stored_models();

struct CachedRepository {
  std::string name;
  uint64_t bytes;
  uint64_t unfinished_bytes;  ///< Of those, the ones in downloads that were interrupted or are under way.
};
/// Every folder in the hub's cache, whatever it holds.
std::vector<CachedRepository> cached_repositories();

/// Whether Ollama has a model of this name, and the name is not of the hub's form.
bool is_ollamas_own_name(std::string_view model);

/// The model of this name, if Ollama or LM Studio has it.
std::optional<StoredModel> find_in_other_stores(std::string_view model);

/// Brings the newest revision of such a name into the cache. Unlike locate_model, it always asks the hub, unless
/// the name is Ollama's own.
std::filesystem::path pull_model(std::string_view model, const DownloadCheck& check, Reporter& reporter);

}  // namespace lowbit

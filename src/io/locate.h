#pragma once

#include <filesystem>
#include <functional>
#include <map>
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

/// The repositories in the hub's cache that have unfinished downloads, with the bytes that those hold.
std::map<std::string, uint64_t> unfinished_downloads();

/// The model of this name, if Ollama or LM Studio has it.
std::optional<StoredModel> find_in_other_stores(std::string_view model);

/// Brings the newest revision of such a name into the cache. Unlike locate_model, it always asks the hub about a
/// name of the form owner/name.
std::filesystem::path pull_model(std::string_view model, const DownloadCheck& check, Reporter& reporter);

}  // namespace lowbit

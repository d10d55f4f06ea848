#pragma once

#include <filesystem>

#include "base/reporter.h"
#include "io/hub/name.h"
#include "io/locate.h"

namespace lowbit::hub {

/// The model's path in the cache. The hub is asked only if the cache lacks something.
std::filesystem::path locate(const Name& name, Parts parts, const DownloadCheck& check, Reporter& reporter);

/// Whether the cache has files with which the model can be loaded. It asks no hub.
bool is_cached(const Name& name, Parts parts);

/// The repositories that have a folder in the cache, whatever it holds.
std::vector<std::string> cached_repositories();

/// The main branch of each repository in the cache: its folder, and each of its GGUF models, the best default first.
std::vector<StoredModel> downloaded();

/// Like `locate`, but always asks the hub for the newest revision.
std::filesystem::path pull(const Name& name, const DownloadCheck& check, Reporter& reporter);

}  // namespace lowbit::hub

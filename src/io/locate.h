#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/reporter.h"
#include "io/checkpoint.h"

namespace lowbit {

/// Runs before the weights are downloaded, and throws an Error to prevent that. It gets all but the weights: a folder
/// opened with Parts::text_only, or a GGUF with its real headers and dummy tensor data.
using DownloadCheck = std::function<void(const Checkpoint& outline)>;

/// The local path of a MODEL argument: an existing file or folder as it is, or `owner/name[:file or tag]` or its URL,
/// downloaded into the Hugging Face cache unless it is there.
std::filesystem::path locate_model(std::string_view model, Parts parts, const DownloadCheck& check, Reporter& reporter);

struct DownloadedModel {
  std::string name;  ///< As `locate_model` takes it.
  std::filesystem::path path;
};

/// The models whose files are all in the Hugging Face cache, whether or not we can run them. It asks no hub.
std::vector<DownloadedModel> downloaded_models();

/// Brings the newest revision of such a name into the cache. Unlike locate_model, it always asks the hub.
std::filesystem::path pull_model(std::string_view model, const DownloadCheck& check, Reporter& reporter);

}  // namespace lowbit

#pragma once

#include <filesystem>
#include <string_view>

#include "base/reporter.h"
#include "io/checkpoint.h"

namespace lowbit {

/// The local path of a MODEL argument: an existing file or folder as it is, or `owner/name[:file or tag]`, downloaded
/// into the Hugging Face cache unless it is there.
std::filesystem::path locate_model(std::string_view model, Parts parts, Reporter& reporter);

/// Brings the newest revision of `owner/name[:file or tag]` into the cache. Unlike locate_model, it always asks the
/// hub.
std::filesystem::path pull_model(std::string_view model, Reporter& reporter);

}  // namespace lowbit

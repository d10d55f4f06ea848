#pragma once

#include <filesystem>
#include <string_view>

#include "base/reporter.h"
#include "io/checkpoint.h"
#include "model/model.h"

namespace lowbit {

/// Opens `model`, which was located at `path`. A hub model that these options quantize is kept as a packed file, so
/// that this happens once. It then comes from that file, and the options are changed to keep its formats.
/// If the cache cannot be written, a notice says so.
Checkpoint open_through_cache(std::string_view model, const std::filesystem::path& path, LoadOptions& options,
                              int threads, Reporter& reporter);

}  // namespace lowbit

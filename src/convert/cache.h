#pragma once

#include <filesystem>
#include <string_view>

#include "base/reporter.h"
#include "io/checkpoint.h"
#include "model/model.h"

namespace lowbit {

/// Opens `model`, which was located at `path`. A hub model that these options quantize is cached as a packed file, so
/// that it is quantized once. That file is then opened instead, and `options` is changed to keep its formats. If the
/// cache cannot be written, a notice says so.
Checkpoint open_through_cache(std::string_view model, const std::filesystem::path& path, LoadOptions& options,
                              int threads, Reporter& reporter);

}  // namespace lowbit

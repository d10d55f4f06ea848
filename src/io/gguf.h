#pragma once

#include <filesystem>

#include "io/checkpoint.h"
#include "io/weight_files.h"

namespace lowbit {

/// Opens a GGUF model, given any of its parts. With Parts::text_only that is the first part's header alone.
WeightFiles open_gguf(const std::filesystem::path& path, Parts parts);

/// Like `open_gguf`, for a model whose parts are in memory, in order.
WeightFiles view_gguf(std::span<const std::span<const std::byte>> files, std::string_view origin, Parts parts);

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <filesystem>

#include "base/reporter.h"
#include "lab/quantize/tiling.h"

/// A safetensors file of tiles for an accelerator, as docs/reference/accelerators.md defines it.
namespace lowbit {

struct TileFileSummary {
  size_t matrices = 0;
  size_t other_tensors = 0;
  size_t bytes = 0;
};

/// Tiles every matrix of a WeightSource, holding one strip in memory at a time. The file appears whole or not at all.
TileFileSummary write_tile_file(const std::filesystem::path& source, const std::filesystem::path& output,
                                const Tiling& tiling, Reporter& reporter);

/// An Error that says what the file is, if `path` is a file of tiles, which no command takes as input.
void refuse_tile_file(const std::filesystem::path& path);

}  // namespace lowbit

#pragma once

#include <filesystem>
#include <string>

#include "base/reporter.h"
#include "cli/options.h"
#include "io/json.h"
#include "lab/quantize/tile_drawing.h"
#include "lab/quantize/tile_file.h"
#include "lab/quantize/tiling.h"

namespace lowbit {

/// --tile and the flags that go with it: 4-bit tiles for someone else's kernel.
class TileFlags {
 public:
  void declare(Options& options);

  /// Whether there was a --tile. One of the other flags without it is a UsageError.
  bool given() const;

  /// Writes the tiles of a model, an .npy matrix or a safetensors file. Returns a flat object of facts about them.
  Json pack(const std::filesystem::path& source, const std::filesystem::path& output, Reporter& reporter) const;

  /// Where each weight of a tile lands, as lines that each end in a newline. `draw_layout` does the same for the
  /// engine's own tiles.
  std::string draw() const;

 private:
  /// Declares a flag that means nothing without --tile.
  void declare_detail(Options& options, Options::Option option);
  void choose_codes(Tiling::Codes codes);

  Tiling tiling_;
  bool codes_chosen_ = false;
  std::string needs_tile_;  ///< The last of the other flags that was given.
};

}  // namespace lowbit

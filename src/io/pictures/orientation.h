#pragma once

#include <string_view>

#include "io/pictures/raster.h"

namespace lowbit {

/// How a camera's stored pixels must be mirrored and turned to stand upright.
class Orientation {
 public:
  Orientation() = default;
  /// `exif` starts at its TIFF header. Without a sound orientation in it, the picture stays as it is.
  explicit Orientation(std::string_view exif);

  GridSize upright(GridSize stored) const { return transposes() ? GridSize{stored.height, stored.width} : stored; }
  /// Puts the stored row `y`, [width, red green blue], into the upright picture.
  void place_row(const uint8_t* row, size_t y, Raster& picture) const;

 private:
  bool transposes() const { return tag_ >= 5; }

  uint32_t tag_ = 1;  ///< EXIF's number for it, from 1 to 8.
};

}  // namespace lowbit

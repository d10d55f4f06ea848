#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace lowbit {

/// In pixels, patches or tiles.
struct GridSize {
  size_t width = 0;
  size_t height = 0;

  size_t area() const { return width * height; }
  GridSize divided_by(size_t side) const { return {width / side, height / side}; }

  friend bool operator==(const GridSize&, const GridSize&) = default;
};

inline constexpr size_t kColorChannels = 3;

/// A decoded picture.
struct Raster {
  Raster() = default;
  explicit Raster(GridSize its_size) : size(its_size), values(size.area() * kColorChannels) {}

  uint8_t* at(size_t x, size_t y) { return &values[(y * size.width + x) * kColorChannels]; }
  const uint8_t* at(size_t x, size_t y) const { return &values[(y * size.width + x) * kColorChannels]; }

  GridSize size;
  std::vector<uint8_t> values;  ///< [height, width, red green blue]
};

}  // namespace lowbit

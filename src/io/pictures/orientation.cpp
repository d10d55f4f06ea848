#include "io/pictures/orientation.h"

#include <algorithm>

namespace lowbit {

Orientation::Orientation(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr uint32_t kShortType = 3;
  constexpr uint64_t kEntryBytes = 12;
  const bool is_little_endian = exif.starts_with("II");
  if (!is_little_endian && !exif.starts_with("MM")) return;
  // A number past the end reads as 0.
  const auto number = [&](uint64_t at, size_t bytes) {
    uint32_t value = 0;
    for (size_t i = 0; i < bytes && at + bytes <= exif.size(); ++i)
      value = value << 8 | static_cast<uint8_t>(exif[at + (is_little_endian ? bytes - 1 - i : i)]);
    return value;
  };
  // The first directory has a count, and then entries of a tag, a type, a count and a value.
  const uint64_t directory = number(4, 4);
  for (uint64_t index = 0; index < number(directory, 2); ++index) {
    const uint64_t entry = directory + 2 + index * kEntryBytes;
    if (number(entry, 2) != kOrientationTag) continue;
    const uint32_t value = number(entry + 8, number(entry + 2, 2) == kShortType ? 2 : 4);
    if (value >= 1 && value <= 8) tag_ = value;
  }
}

void Orientation::place_row(const uint8_t* row, size_t y, Raster& picture) const {
  const GridSize stored = upright(picture.size);
  if (tag_ == 1) {
    std::copy_n(row, stored.width * kColorChannels, picture.at(0, y));
    return;
  }
  const bool reverses_columns = tag_ == 2 || tag_ == 3 || tag_ == 7 || tag_ == 8;
  const bool reverses_rows = tag_ == 3 || tag_ == 4 || tag_ == 6 || tag_ == 7;
  const size_t line = reverses_rows ? stored.height - 1 - y : y;
  for (size_t x = 0; x < stored.width; ++x) {
    const size_t along = reverses_columns ? stored.width - 1 - x : x;
    std::copy_n(row + x * kColorChannels, kColorChannels,
                transposes() ? picture.at(line, along) : picture.at(along, line));
  }
}

}  // namespace lowbit

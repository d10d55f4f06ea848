#pragma once

#include <string_view>

#include "base/error.h"
#include "io/pictures/raster.h"

namespace lowbit {

inline constexpr size_t kMostPixels = size_t{1} << 26;
inline constexpr size_t kLongestPictureSide = 32768;
/// The most that decoding takes, which is for a progressive JPEG: its coefficients, and the result.
inline constexpr size_t kDecodingBytesPerPixel = 9;

/// A picture that cannot be used. It may come to light only when the picture's turn comes in a prompt.
class BadPicture : public Error {
 public:
  using Error::Error;
};

/// Returns `read()`, and puts the picture's number before the message of a BadPicture.
template <class Read>
auto naming_picture(size_t number, const Read& read) try {
  return read();
} catch (const BadPicture& error) {
  throw BadPicture(fmt::format("picture {}: {}", number, error.what()));
}

/// A BadPicture if the size is past the limits.
void check_picture_size(GridSize size);

/// The size of a PNG or JPEG file's picture once it is upright, from its header alone.
GridSize picture_size(std::string_view file);

/// Turns the picture as its EXIF says, and lays it over white where it is transparent. Color profiles are ignored.
Raster decode_picture(std::string_view file);

}  // namespace lowbit

#include "io/pictures/decode.h"

#include "io/pictures/codecs.h"

namespace lowbit {
namespace {

GridSize read_picture_file([[maybe_unused]] std::string_view file, [[maybe_unused]] Raster* picture) {
#ifdef LOWBIT_PICTURES
  if (file.starts_with("\x89PNG")) return read_png(file, picture);
  if (file.starts_with("\xFF\xD8")) return read_jpeg(file, picture);
  throw BadPicture("the picture is neither a PNG nor a JPEG file; convert it to one of those");
#else
  throw BadPicture("this build was made without LOWBIT_PICTURES, so it cannot decode pictures", ErrorCode::unsupported);
#endif
}

}  // namespace

void check_picture_size(GridSize size) {
  if (size.width <= kLongestPictureSide && size.height <= kLongestPictureSide && size.area() <= kMostPixels) return;
  throw BadPicture(fmt::format("a picture of {} by {} pixels is past the limit of {} on a side or {} in all; shrink it",
                               size.width, size.height, kLongestPictureSide, kMostPixels));
}

GridSize picture_size(std::string_view file) {
  return read_picture_file(file, nullptr);
}

Raster decode_picture(std::string_view file) {
  Raster picture;
  read_picture_file(file, &picture);
  return picture;
}

}  // namespace lowbit

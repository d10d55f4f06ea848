#include "fuzz/harness.h"
#include "fuzz/targets.h"
#include "io/pictures/data_url.h"
#include "io/pictures/decode.h"
#include "io/pictures/orientation.h"
#include "io/pictures/resize.h"

namespace lowbit::fuzz {

void picture(std::string_view input) {
  constexpr size_t kMostFuzzedPixels = 1 << 16;
  require(Orientation(input).upright({2, 3}).area() == 6, "turning keeps the area");
  require(read_data_url(to_data_url(input)) == input, "a data URL gives its bytes back");
  const std::string file = is_data_url(input) ? read_data_url(input) : std::string(input);
  const GridSize size = picture_size(file);
  if (size.area() > kMostFuzzedPixels) return;
  const Raster decoded = decode_picture(file);
  require(decoded.size == size, "the header gives the size");
  const auto filter = static_cast<ResizeFilter>(1 + input.size() % 3);
  const Raster small = resized(decoded, {1 + input.size() % 37, 1 + input.size() % 23}, filter, one_thread());
  touch(std::as_bytes(std::span(small.values)));
}

}  // namespace lowbit::fuzz

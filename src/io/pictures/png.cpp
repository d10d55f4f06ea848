#ifdef LOWBIT_PICTURES

#include <new>

#include <png.h>

#include "io/pictures/codecs.h"
#include "io/pictures/orientation.h"

namespace lowbit {
namespace {

constexpr size_t kChannelsWithAlpha = 4;

/// Turns [width, red green blue alpha] into [width, red green blue], in place.
void lay_over_white(uint8_t* row, size_t width) {
  for (size_t x = 0; x < width; ++x) {
    const uint8_t* pixel = row + x * kChannelsWithAlpha;
    const unsigned alpha = pixel[kColorChannels];
    for (size_t channel = 0; channel < kColorChannels; ++channel)
      row[x * kColorChannels + channel] = (pixel[channel] * alpha + 255 * (255 - alpha) + 127) / 255;
  }
}

/// The data of the eXIf chunk, or nothing. libpng would allocate whatever length the chunk claims.
std::string_view find_png_exif(std::string_view file) {
  constexpr uint64_t kSignatureBytes = 8;
  // A chunk has its length, its type, its data and a checksum.
  constexpr uint64_t kChunkFrameBytes = 12;
  for (uint64_t at = kSignatureBytes; at + kChunkFrameBytes <= file.size();) {
    const uint64_t length = png_get_uint_32(reinterpret_cast<png_const_bytep>(&file[at]));
    if (file.substr(at + 4, 4) == "eXIf") return file.substr(at + 8, length);
    at += kChunkFrameBytes + length;
  }
  return {};
}

class PngReader {
 public:
  explicit PngReader(std::string_view file) : unread_(file) {}
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  GridSize read(Raster* picture) {
    const Orientation orientation(find_png_exif(unread_));
    fault_.guard([&] { read_header(); });
    const GridSize stored{png_get_image_width(png_, info_), png_get_image_height(png_, info_)};
    check_picture_size(stored);
    if (picture == nullptr) return orientation.upright(stored);

    // An interlaced file fills each row in several passes.
    const size_t row_bytes = stored.width * kChannelsWithAlpha;
    std::vector<uint8_t> pixels(stored.height * row_bytes);
    std::vector<png_bytep> rows(stored.height);
    for (size_t y = 0; y < rows.size(); ++y) rows[y] = &pixels[y * row_bytes];
    fault_.guard([&] { read_rows(rows.data(), row_bytes); });
    *picture = Raster(orientation.upright(stored));
    for (size_t y = 0; y < rows.size(); ++y) {
      lay_over_white(rows[y], stored.width);
      orientation.place_row(rows[y], y, *picture);
    }
    return picture->size;
  }

 private:
  static void on_error(png_structp png, const char* message) {
    static_cast<CodecFault*>(png_get_error_ptr(png))->raise(message);
  }

  static void on_read(png_structp png, png_bytep bytes, size_t count) {
    std::string_view& unread = *static_cast<std::string_view*>(png_get_io_ptr(png));
    if (count > unread.size()) png_error(png, "the file is cut short");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(bytes), count));
  }

  void read_header() {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, &fault_, on_error, [](png_structp, const char*) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, &unread_, on_read);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Texts and color profiles are compressed, and so could take far more memory than the file does.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png_, info_);
  }

  void read_rows(png_bytepp rows, size_t row_bytes) {
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_gray_to_rgb(png_);
    png_set_add_alpha(png_, 0xFF, PNG_FILLER_AFTER);
    png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    if (png_get_rowbytes(png_, info_) != row_bytes) png_error(png_, "its pixels are of an unknown kind");
    png_read_image(png_, rows);
  }

  std::string_view unread_;
  CodecFault fault_{"PNG"};
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
};

}  // namespace

GridSize read_png(std::string_view file, Raster* picture) {
  return PngReader(file).read(picture);
}

}  // namespace lowbit

#endif  // LOWBIT_PICTURES

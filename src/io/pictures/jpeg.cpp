#ifdef LOWBIT_PICTURES

#include <cstdio>
#include <optional>

// clang-format off: jerror.h needs the settings that jpeglib.h includes.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "io/pictures/codecs.h"
#include "io/pictures/orientation.h"

namespace lowbit {
namespace {

/// Encoders write about ten. Each scan takes a few bytes of the file and a pass over the whole picture.
constexpr int kMostJpegScans = 100;

class JpegReader {
 public:
  explicit JpegReader(std::string_view file) : file_(file) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
  }
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  GridSize read(Raster* picture) {
    fault_.guard([&] { read_header(); });
    const GridSize stored{jpeg_.image_width, jpeg_.image_height};
    check_picture_size(stored);
    const GridSize upright = orientation_.value_or(Orientation()).upright(stored);
    if (picture == nullptr) return upright;
    *picture = Raster(upright);
    std::vector<uint8_t> row(stored.width * kColorChannels);
    const Orientation orientation = orientation_.value_or(Orientation());
    fault_.guard([&] { read_rows(row.data(), orientation, *picture); });
    return upright;
  }

 private:
  static JpegReader& owner(void* client_data) { return *static_cast<JpegReader*>(client_data); }

  static void on_error(j_common_ptr jpeg) {
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    owner(jpeg->client_data).fault_.raise(message);
  }

  /// After these warnings, the library would make pixels up.
  static void on_message(j_common_ptr jpeg, int /*level*/) {
    const int code = jpeg->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)
      on_error(jpeg);
  }

  static void on_progress(j_common_ptr jpeg) {
    JpegReader& reader = owner(jpeg->client_data);
    if (reader.jpeg_.input_scan_number > kMostJpegScans) reader.fault_.raise("it has too many scans");
  }

  /// Reads an APP1 segment where it lies in the file. The first that holds EXIF counts.
  static boolean on_app1(j_decompress_ptr jpeg) {
    constexpr std::string_view kExifStart{"Exif\0\0", 6};
    JpegReader& reader = owner(jpeg->client_data);
    const std::string_view rest(reinterpret_cast<const char*>(jpeg->src->next_input_byte), jpeg->src->bytes_in_buffer);
    const size_t size = rest.size() < 2 ? 0 : static_cast<uint8_t>(rest[0]) * 256U + static_cast<uint8_t>(rest[1]);
    if (size < 2 || size > rest.size()) reader.fault_.raise("the file is cut short");
    const std::string_view segment = rest.substr(2, size - 2);
    if (!reader.orientation_ && segment.starts_with(kExifStart))
      reader.orientation_.emplace(segment.substr(kExifStart.size()));
    jpeg->src->next_input_byte += size;
    jpeg->src->bytes_in_buffer -= size;
    return TRUE;
  }

  void read_header() {
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(file_.data()), file_.size());
    jpeg_set_marker_processor(&jpeg_, JPEG_APP0 + 1, on_app1);
    jpeg_read_header(&jpeg_, TRUE);
    if (jpeg_.num_components != 1 && jpeg_.num_components != 3) fault_.raise("it is neither gray nor RGB; convert it");
  }

  void read_rows(uint8_t* row, const Orientation& orientation, Raster& picture) {
    jpeg_.out_color_space = JCS_RGB;
    // The accurate integer transform gives the same pixels on every CPU.
    jpeg_.dct_method = JDCT_ISLOW;
    jpeg_start_decompress(&jpeg_);
    for (size_t y = 0; y < jpeg_.output_height; ++y) {
      jpeg_read_scanlines(&jpeg_, &row, 1);
      orientation.place_row(row, y, picture);
    }
  }

  std::string_view file_;
  CodecFault fault_{"JPEG"};
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::optional<Orientation> orientation_;
};

}  // namespace

GridSize read_jpeg(std::string_view file, Raster* picture) {
  return JpegReader(file).read(picture);
}

}  // namespace lowbit

#endif  // LOWBIT_PICTURES

#include "io/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <functional>
#include <numeric>
#include <optional>

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/float16.h"
#include "base/memory.h"
#include "io/byte_reader.h"
#include "io/foreign_file.h"
#include "io/printable.h"
#include "io/weight_files.h"

namespace lowbit {
namespace {

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr size_t kMostDimensions = 64;  // NumPy's own limit.
constexpr size_t kMaxNpyHeaderBytes = size_t{1} << 20;

struct Description {
  std::optional<std::string_view> type;
  std::optional<bool> fortran_order;
  std::optional<std::vector<size_t>> shape;
};

/// Reads a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class DescriptionParser {
 public:
  DescriptionParser(std::string_view text, std::string_view origin) : rest_(text), origin_(origin) {}

  Description parse() {
    Description found;
    require(accept("{"));
    parse_items("}", [&] { parse_entry(found); });
    skip_spaces();
    require(rest_.empty() && found.type && found.fortran_order && found.shape);
    return found;
  }

 private:
  void parse_entry(Description& found) {
    const std::string_view key = parse_string();
    require(accept(":"));
    if (key == "descr") {
      if (accept("[")) fail("{} holds records, not floats; save one field of them", origin_);
      found.type = parse_string();
    } else if (key == "fortran_order") {
      found.fortran_order = accept("True");
      require(*found.fortran_order || accept("False"));
    } else {
      require(key == "shape" && accept("("));
      std::vector<size_t>& shape = found.shape.emplace();
      parse_items(")", [&] {
        require(shape.size() < kMostDimensions);
        shape.push_back(parse_size());
      });
    }
  }

  template <class ParseItem>
  void parse_items(std::string_view closer, ParseItem parse_item) {
    for (bool may_follow = true; !accept(closer); may_follow = accept(",")) {
      require(may_follow);
      parse_item();
    }
  }

  std::string_view parse_string() {
    const bool single = accept("'");
    require(single || accept("\""));
    const size_t end = rest_.find(single ? '\'' : '"');
    require(end != std::string_view::npos);
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  size_t parse_size() {
    size_t size = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    require(error == std::errc());
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long integers.
    return size;
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  void require(bool holds) const {
    if (!holds) fail("{} is damaged: its header does not describe an array; save it again with numpy.save", origin_);
  }

  std::string_view rest_;
  std::string_view origin_;
};

/// After the signature: two version bytes, the description's length (16 bits in version 1, else 32), the description.
Description read_description(ByteReader& reader) {
  reader.take(kSignature.size());
  const int major = reader.read<uint8_t>();
  const int minor = reader.read<uint8_t>();
  if (major < 1 || major > 3 || minor != 0) {
    fail("{} is an .npy file of version {}.{}; save it as version 1.0, 2.0 or 3.0", reader.origin(), major, minor);
  }
  const size_t length = major == 1 ? reader.read<uint16_t>() : reader.read<uint32_t>();
  return DescriptionParser(as_text(reader.take(length)), reader.origin()).parse();
}

bool is_float_type(std::string_view type) {
  return type.size() == 3 && (type[0] == '<' || type[0] == '>') && type[1] == 'f' &&
         (type[2] == '2' || type[2] == '4' || type[2] == '8');
}

template <class Number>
Number load(const std::byte* from, bool big_endian) {
  std::array<std::byte, sizeof(Number)> bytes;
  std::copy_n(from, bytes.size(), bytes.begin());
  if (big_endian) std::reverse(bytes.begin(), bytes.end());
  return std::bit_cast<Number>(bytes);
}

}  // namespace

NpyReader::NpyReader(const std::filesystem::path& path) : file_(path) {
  const std::string origin = path.string();
  if (!as_text(file_.bytes()).starts_with(kSignature)) {
    refuse_placeholder(as_text(file_.bytes()), origin);
    fail("{} is not an .npy file; write one array with numpy.save", origin);
  }
  ByteReader reader(file_.bytes(), origin, kMaxNpyHeaderBytes);
  const Description description = read_description(reader);
  const std::string_view type = *description.type;
  if (!is_float_type(type)) {
    fail("{} holds values of type '{}'; save it as float16, float32 or float64", origin, printable(type));
  }
  big_endian_ = type[0] == '>';
  value_bytes_ = type[2] - '0';
  fortran_order_ = *description.fortran_order;
  shape_ = *description.shape;
  data_ = file_.bytes().subspan(reader.position());

  const size_t needed = count_values({path.stem().string(), {}, nullptr, shape_, {}}, origin) * value_bytes_;
  if (data_.size() != needed) {
    fail("{} is {}: its shape needs {} bytes of data, and it has {}; save it again", origin,
         data_.size() < needed ? "truncated" : "damaged or holds several arrays", needed, data_.size());
  }
}

void NpyReader::read(size_t first, std::span<float> values) const {
  if (first > size() || values.size() > size() - first) {
    fail("an .npy file of {} values was asked for {} from index {}", size(), values.size(), first);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = value_at(fortran_order_ ? fortran_position(first + i) : first + i);
  }
}

size_t NpyReader::fortran_position(size_t index) const {
  size_t position = 0;
  for (size_t axis = shape_.size(); axis-- > 0; index /= shape_[axis]) {
    position = position * shape_[axis] + index % shape_[axis];
  }
  return position;
}

float NpyReader::value_at(size_t position) const {
  const std::byte* from = data_.data() + position * value_bytes_;
  if (value_bytes_ == 2) return f16_to_f32(load<uint16_t>(from, big_endian_));
  if (value_bytes_ == 4) return load<float>(from, big_endian_);
  return static_cast<float>(load<double>(from, big_endian_));
}

NpyWriter::NpyWriter(const std::filesystem::path& path, const std::vector<size_t>& shape)
    : file_(path), expected_(std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies())) {
  write_header(shape);
}

NpyWriter::NpyWriter(const std::filesystem::path& path, size_t columns) : NpyWriter(path, 0, columns) {
  open_columns_ = columns;
}

void NpyWriter::write_header(const std::vector<size_t>& shape) {
  // Signature, version 1.0 and 16 bits of length come before a description, padded to put the data on a boundary.
  constexpr size_t kLead = kSignature.size() + 4;
  constexpr size_t kBoundary = 64;
  const std::string description = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}{}), }}",
                                              fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  const size_t length = round_up(kLead + description.size() + 1, kBoundary) - kLead;
  file_.write(kSignature);
  file_.write(std::string{1, 0, static_cast<char>(length % 256), static_cast<char>(length / 256)});
  file_.write(fmt::format("{:<{}}\n", description, length - 1));
}

void NpyWriter::append(std::span<const float> values) {
  file_.write(std::as_bytes(values));
  written_ += values.size();
}

void NpyWriter::commit() {
  if (open_columns_ != 0) {
    // The header of any matrix is padded to 128 bytes.
    file_.rewind();
    write_header({written_ / open_columns_, open_columns_});
    expected_ = written_ / open_columns_ * open_columns_;
  }
  if (written_ != expected_) fail("an .npy file of {} values was given {}", expected_, written_);
  file_.commit();
}

}  // namespace lowbit

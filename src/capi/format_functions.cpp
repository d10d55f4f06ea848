#include <string>
#include <vector>

#include "capi/boundary.h"
#include "capi/float_rows.h"
#include "formats/rounding.h"

namespace lowbit::capi {
namespace {

size_t bytes_of_row(const Format& format, size_t columns) {
  return format.bytes_for(at_most(columns, PTRDIFF_MAX / 8, "columns"));
}

Rounding rounding_of(const char* format, const float* values, size_t rows, size_t columns) {
  const Format& named = format_named(required(format, "format"));
  return Rounding::of_tensor(named, largest_of_finite(array_of(values, rows, columns, "values"), columns, "values"));
}

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const Format* format : writable_formats()) names.emplace_back(format->name);
  return names;
}

}  // namespace
}  // namespace lowbit::capi

using namespace lowbit::capi;

const char* lowbit_format_name(size_t index) {
  const char* name = nullptr;
  guarded([&] {
    static const std::vector<std::string> kNames = format_names();
    if (index < kNames.size()) name = kNames[index].c_str();
  });
  return name;
}

lowbit_status lowbit_cast(const char* format, const float* values, size_t rows, size_t columns, float* rounded) {
  return guarded([&] {
    const size_t count = array_of(rounded, rows, columns, "rounded").size();
    const lowbit::Rounding rounding = rounding_of(format, values, rows, columns);
    for (size_t first = 0; first < count; first += columns) rounding.round(values + first, columns, rounded + first);
  });
}

lowbit_status lowbit_row_bytes(const char* format, size_t columns, size_t* bytes) {
  return guarded([&] {
    size_t& result = cleared(bytes, "bytes");
    const lowbit::Format& named = lowbit::readable_format_named(required(format, "format"));
    if (columns != 0) result = bytes_of_row(named, columns);
  });
}

lowbit_status lowbit_encode(const char* format, const float* values, size_t rows, size_t columns, void* encoded) {
  return guarded([&] {
    const lowbit::Rounding rounding = rounding_of(format, values, rows, columns);
    if (columns == 0) return;
    const size_t row_bytes = bytes_of_row(*rounding.format, columns);
    const auto bytes = array_of(static_cast<std::byte*>(encoded), rows, row_bytes, "encoded");
    std::ranges::fill(bytes, std::byte{});
    for (size_t row = 0; row < rows; ++row) rounding.encode(values + row * columns, columns, &bytes[row * row_bytes]);
  });
}

lowbit_status lowbit_decode(const char* format, const void* encoded, size_t rows, size_t columns, float* values) {
  return guarded([&] {
    const lowbit::Format& named = lowbit::readable_format_named(required(format, "format"));
    if (array_of(values, rows, columns, "values").empty()) return;
    const size_t row_bytes = bytes_of_row(named, columns);
    const auto bytes = array_of(static_cast<const std::byte*>(encoded), rows, row_bytes, "encoded");
    for (size_t row = 0; row < rows; ++row) named.decode(&bytes[row * row_bytes], columns, values + row * columns);
  });
}

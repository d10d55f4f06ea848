#include "lab/compare/cast.h"

#include <algorithm>
#include <cmath>
#include <string>

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/float_mode.h"
#include "formats/rounding.h"
#include "io/npy.h"

namespace lowbit {
namespace {

/// A flat position as a NumPy index, such as "[2, 17]".
std::string array_index(size_t position, const std::vector<size_t>& shape) {
  std::vector<size_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) index[axis] = position % shape[axis];
  return fmt::format("[{}]", fmt::join(index, ", "));
}

/// The index of the first NaN or infinity, or `values.size()` if there is none.
size_t first_not_finite(std::span<const float> values) {
  return std::ranges::find_if(values, [](float value) { return !std::isfinite(value); }) - values.begin();
}

float largest_in_array(const NpyReader& array, const std::filesystem::path& path, std::span<float> row) {
  float largest = 0;
  for (size_t first = 0; first < array.size(); first += row.size()) {
    array.read(first, row);
    if (const size_t at = first_not_finite(row); at < row.size()) {
      fail("{} holds {} at index {}; replace it, as numpy.nan_to_num does", path.string(),
           std::isnan(row[at]) ? "a NaN" : "an infinity, or a value too large for float32,",
           array_index(first + at, array.shape()));
    }
    largest = std::max(largest, largest_magnitude(row.data(), row.size()));
  }
  return largest;
}

size_t stored_bytes(const Format& format, size_t rows, size_t columns) {
  if (rows == 0) return 0;
  const size_t shared_header = format.scales_whole_tensors() ? format.row_header_bytes : 0;
  return rows * (format.bytes_for(columns) - shared_header) + shared_header;
}

}  // namespace

CastResult cast_array(const std::filesystem::path& input, const Format& format,
                      const std::optional<std::filesystem::path>& output) {
  const StandardFloatMode mode;
  const NpyReader array(input);
  std::optional<NpyWriter> writer;
  if (output) writer.emplace(*output, array.shape());

  const size_t columns = array.shape().empty() || array.size() == 0 ? 1 : array.shape().back();
  std::vector<float> row(columns);
  std::vector<float> rounded(columns);
  const Rounding rounding = Rounding::of_tensor(format, largest_in_array(array, input, row));
  CastResult result{array.shape(), array.size(), stored_bytes(format, array.size() / columns, columns)};
  for (size_t first = 0; first < array.size(); first += columns) {
    array.read(first, row);
    rounding.round(row.data(), columns, rounded.data());
    result.noise.add(row, rounded);
    for (size_t i = 0; i < columns; ++i) {
      result.largest_error = std::max(result.largest_error, std::abs(static_cast<double>(row[i]) - rounded[i]));
    }
    if (writer) writer->append(rounded);
  }
  array.file().expect_unchanged();
  if (writer) writer->commit();
  return result;
}

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/memory.h"

namespace lowbit {

/// How a matrix of N rows (outputs) by K columns (inputs) becomes tiles of 4-bit codes for an accelerator.
/// docs/reference/accelerators.md defines the bytes.
struct Tiling {
  enum class Order : uint8_t { nk, kn };
  enum class Nibble : uint8_t { low, high };
  enum class Codes : uint8_t { offset, twos_complement };
  enum class Scale : uint8_t { tensor, row, group };

  static constexpr size_t kLongestSide = 4096;

  size_t rows = 0;     ///< n. It and `columns` are from 1 to kLongestSide, and their product is even.
  size_t columns = 0;  ///< k
  Order order = Order::nk;
  Nibble first_nibble = Nibble::low;
  Codes codes = Codes::offset;
  Scale scale = Scale::row;
  size_t group = 0;  ///< Columns under one scale, with Scale::group.

  size_t tile_bytes() const { return rows * columns / 2; }
  /// A strip is all the tiles of the same n rows.
  size_t strip_bytes(size_t inputs) const { return ceil_div(inputs, columns) * tile_bytes(); }
  size_t columns_per_scale(size_t inputs) const { return scale == Scale::group ? group : inputs; }
  size_t scales_per_row(size_t inputs) const { return ceil_div(inputs, columns_per_scale(inputs)); }

  struct Place {
    size_t byte;
    int shift;
  };

  /// Where a weight lands within its tile.
  Place place(size_t row, size_t column) const {
    const size_t index = order == Order::nk ? row * columns + column : column * rows + row;
    return {index / 2, (index % 2 == 0) == (first_nibble == Nibble::low) ? 0 : 4};
  }

  /// The nibble that stands for an integer from -8 to 7.
  uint8_t code(int integer) const { return (codes == Codes::offset ? integer + 8 : integer) & 15; }
};

/// The names that the flags and the file's metadata use.
const char* name_of(Tiling::Order order);
const char* name_of(Tiling::Nibble nibble);
const char* name_of(Tiling::Codes codes);
std::string scale_name(const Tiling& tiling);

/// The scale that takes the largest magnitude among finite values to 7.
float int4_scale(std::span<const float> values);

/// Fills a strip with the code for zero, which remains in its padding.
void clear_strip(const Tiling& tiling, std::span<uint8_t> strip);

/// Rounds one row of finite values into its places in a strip. `row` counts from the start of the strip.
void tile_row(const Tiling& tiling, std::span<const float> values, std::span<const float> scales, size_t row,
              std::span<uint8_t> strip);

}  // namespace lowbit

#include "lab/quantize/tile_drawing.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <set>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "layout/packer.h"
#include "layout/ternary_packer.h"

namespace lowbit {
namespace {

constexpr size_t kLineWidth = 110;

using Cell = std::function<std::string(size_t row, size_t column)>;

/// A line for each row n of a tile. Columns that do not fit continue below, in blocks of a power of two.
std::string draw_table(std::string_view heading, size_t rows, size_t columns, const Cell& cell) {
  const auto column_name = [&](size_t column) {
    return columns == 1 ? std::string(heading) : fmt::format("{}{}", heading, column);
  };
  std::vector<std::string> cells;
  size_t width = column_name(columns - 1).size();
  for (size_t i = 0; i < rows * columns; ++i) {
    width = std::max(width, cells.emplace_back(cell(i / columns, i % columns)).size());
  }
  const size_t label_width = fmt::format("n{}", rows - 1).size();
  const size_t per_line = std::bit_floor((kLineWidth - label_width) / (width + 1));

  std::string text;
  for (size_t first = 0; first < columns; first += per_line) {
    const size_t end = std::min(columns, first + per_line);
    text += '\n' + std::string(label_width, ' ');
    for (size_t column = first; column < end; ++column) text += fmt::format(" {:>{}}", column_name(column), width);
    for (size_t row = 0; row < rows; ++row) {
      text += fmt::format("\n{:<{}}", fmt::format("n{}", row), label_width);
      for (size_t column = first; column < end; ++column) {
        text += fmt::format(" {:>{}}", cells[row * columns + column], width);
      }
    }
    text += '\n';
  }
  return text;
}

/// Names `count` consecutive bits of a tile: whole bytes, or a part of one.
std::string name_bits(size_t first, size_t count) {
  const size_t byte = first / 8;
  const size_t bit = first % 8;
  if (count > 8) return fmt::format("{}-{}", byte, byte + count / 8 - 1);
  if (count == 8) return std::to_string(byte);
  if (count == 4 && bit % 4 == 0) return fmt::format("{}{}", byte, bit == 0 ? 'L' : 'H');
  return count == 1 ? fmt::format("{}:{}", byte, bit) : fmt::format("{}:{}-{}", byte, bit, bit + count - 1);
}

/// Packs a value with one bit set at a time, and names the tile bits that get set, lowest first.
std::string probe(const Layout& layout, int bits, const std::function<void(uint32_t value, std::byte* tile)>& pack) {
  struct Run {
    size_t first;
    size_t count;
  };
  std::vector<Run> runs;
  for (int bit = 0; bit < bits; ++bit) {
    std::vector<std::byte> tile(layout.tile_bytes());
    pack(1U << bit, tile.data());
    const auto lit = std::find_if(tile.begin(), tile.end(), [](std::byte byte) { return byte != std::byte{0}; });
    const size_t position = (lit - tile.begin()) * 8 + std::countr_zero(std::to_integer<uint8_t>(*lit));
    if (runs.empty() || runs.back().first + runs.back().count != position) runs.push_back({position, 0});
    ++runs.back().count;
  }
  std::string name;
  for (const Run& run : runs) name += (name.empty() ? "" : "+") + name_bits(run.first, run.count);
  return name;
}

/// A table for a field of Group that has `count` values, where `field(group, index)` refers to one.
template <class Field>
std::string draw_field(const Layout& layout, std::string_view heading, size_t count, int bits, Field field) {
  return draw_table(heading, layout.tile_rows, count, [&](size_t row, size_t index) {
    return probe(layout, bits, [&](uint32_t value, std::byte* tile) {
      Group group{};
      *field(group, index) = value;
      pack_group(layout, group, row, tile);
    });
  });
}

std::string draw_indices(const Layout& layout) {
  const Codebook& codebook = layout.encoding->codebook;
  const auto draw = [&](std::string_view heading, size_t count, int bits, const auto& set) {
    return draw_table(heading, layout.tile_rows, count, [&](size_t row, size_t index) {
      return probe(layout, bits, [&](uint32_t value, std::byte* tile) {
        Group group{};
        set(group.codes, index, value);
        pack_group(layout, group, row, tile);
      });
    });
  };
  std::string indices = draw("index", index_count(*layout.encoding), 8 + codebook.high_bits,
                             [](uint8_t* codes, size_t i, uint32_t index) {
                               codes[kIndexLowAt + i] = index & 0xFF;
                               codes[kIndexHighAt + i] = index >> 8;
                             });
  if (!codebook.has_signs) return indices;
  return indices + draw("sign", layout.encoding->group, 1,
                        [](uint8_t* codes, size_t k, uint32_t sign) { codes[kSignsAt + k / 8] = sign << k % 8; });
}

std::string draw_groups(const Layout& layout) {
  const Encoding& encoding = *layout.encoding;
  const auto bits_of = [](const Planes& planes) { return planes.low_bits + planes.high_bits; };
  std::string text;
  if (const int bits = 8 * scale_bytes(encoding); bits != 0) {
    text += draw_field(layout, "scale", 1, bits, [](Group& group, size_t) { return &group.scale; });
  }
  if (encoding.has_offset) {
    text += draw_field(layout, "offset", 1, 16, [](Group& group, size_t) { return &group.offset; });
  }
  if (encoding.sub_group != 0) {
    const size_t count = encoding.group / encoding.sub_group;
    const auto draw_sub_codes = [&](std::string_view heading, size_t first) {
      return draw_field(layout, heading, count, bits_of(encoding.sub_codes),
                        [&](Group& group, size_t i) { return &group.sub_codes[first + i]; });
    };
    text += draw_sub_codes("sub-scale", 0);
    if (encoding.has_offset) text += draw_sub_codes("sub-offset", count);
  }
  if (index_count(encoding) != 0) return text + draw_indices(layout);
  return text + draw_field(layout, "k", encoding.group, bits_of(encoding.codes),
                           [](Group& group, size_t i) { return &group.codes[i]; });
}

std::string draw_floats(const Layout& layout) {
  return draw_table("k0", layout.tile_rows, 1, [&](size_t row, size_t) {
    return probe(layout, layout.encoding->element == Element::f32 ? 32 : 16, [&](uint32_t value, std::byte* tile) {
      pack_floats(layout, reinterpret_cast<const std::byte*>(&value), 1, row, tile);
    });
  });
}

/// The bits of a tile that depend on one trit, in order.
std::set<size_t> bits_of_trit(const Layout& layout, size_t row, size_t index) {
  const size_t width = layout.encoding->group;
  const auto strip_with = [&](int code) {
    std::vector<std::byte> plain(sizeof(float) + width, std::byte{1});
    plain[sizeof(float) + index] = static_cast<std::byte>(code);
    std::vector<std::byte> strip(layout.strip_bytes(width));
    pack_trits(layout, plain.data(), width, row, strip.data());
    return strip;
  };
  const std::vector<std::byte> strips[] = {strip_with(0), strip_with(1), strip_with(2)};
  std::set<size_t> bits;
  for (size_t bit = 0; bit < layout.tile_bytes() * 8; ++bit) {
    const size_t at = layout.tiles_at() + bit / 8;
    const std::byte changes = (strips[0][at] ^ strips[1][at]) | (strips[1][at] ^ strips[2][at]);
    if ((std::to_integer<int>(changes) >> bit % 8 & 1) != 0) bits.insert(bit);
  }
  return bits;
}

/// The rows' scales come before a strip's first tile, and are left out.
std::string draw_trits(const Layout& layout) {
  return draw_table("k", layout.tile_rows, layout.encoding->group, [&](size_t row, size_t index) {
    const std::set<size_t> bits = bits_of_trit(layout, row, index);
    const TritPacking packing = layout.encoding->packing;
    if (packing == TritPacking::codes) return name_bits(*bits.begin(), 2);
    // The trits of a table index share its nibble.
    const std::string first =
        packing == TritPacking::planes ? name_bits(*bits.begin(), 1) : name_bits(*bits.begin() / 4 * 4, 4);
    return packing == TritPacking::pairs ? first : first + '+' + name_bits(*bits.rbegin(), 1);
  });
}

constexpr std::string_view kLegend =
    "Rows n are outputs and columns k are inputs. A cell is a byte of the tile; L is its low nibble and H its high.\n";

}  // namespace

std::string draw_tiling(const Tiling& tiling) {
  const std::string title = fmt::format("{} 4-bit codes in {}x{} tiles of {} bytes, order {}, {} nibble first\n",
                                        name_of(tiling.codes), tiling.rows, tiling.columns, tiling.tile_bytes(),
                                        name_of(tiling.order), name_of(tiling.first_nibble));
  return title + std::string(kLegend) + draw_table("k", tiling.rows, tiling.columns, [&](size_t row, size_t column) {
           const auto [byte, shift] = tiling.place(row, column);
           return name_bits(byte * 8 + shift, 4);
         });
}

std::string draw_layout(const Layout& layout) {
  const Element element = layout.encoding->element;
  const auto draw = element == Element::trit ? draw_trits : is_grouped(element) ? draw_groups : draw_floats;
  const std::string tables = draw(layout);
  const bool has_bit_fields = tables.find(':') != std::string::npos;
  return fmt::format("{} of {} bytes\n{}{}{}", to_string(layout), layout.tile_bytes(), kLegend,
                     has_bit_fields ? "9:2-3 is bits 2 and 3 of byte 9; + joins a code's low bits to its high.\n" : "",
                     tables);
}

}  // namespace lowbit

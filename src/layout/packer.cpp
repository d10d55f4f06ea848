#include "layout/packer.h"

#include <bit>
#include <cstring>
#include <type_traits>

namespace lowbit {
namespace {

static_assert(std::endian::native == std::endian::little, "model files and tiles are little-endian");

template <class T>
T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void write(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

template <int kBits>
constexpr uint32_t kFieldMask = ((1U << kBits) - 1) * 0x01010101U;

/// One row's words, which lie `stride` bytes apart, with a cursor that moves down them.
template <class Byte>
struct Words {
  Byte* next;
  size_t stride;

  Byte* take() {
    Byte* word = next;
    next += stride;
    return word;
  }
};

/// Packs or unpacks bits [from, from + kBits) of each of a run's codes.
template <int kCount, int kBits>
void move_plane(const uint8_t* codes, int from, Words<std::byte>& words) {
  for (int index = 0; index < kCount * kBits / 32; ++index) {
    uint32_t word = 0;
    for (int shift = 0; shift < 8; shift += kBits, codes += kQuad) {
      word |= ((read<uint32_t>(codes) >> from) & kFieldMask<kBits>) << shift;
    }
    write(words.take(), word);
  }
}

template <int kCount, int kBits>
void move_plane(uint8_t* codes, int from, Words<const std::byte>& words) {
  for (int index = 0; index < kCount * kBits / 32; ++index) {
    const auto word = read<uint32_t>(words.take());
    for (int shift = 0; shift < 8; shift += kBits, codes += kQuad) {
      const uint32_t lower_bits = from == 0 ? 0 : read<uint32_t>(codes);
      write(codes, lower_bits | (((word >> shift) & kFieldMask<kBits>) << from));
    }
  }
}

/// Moves a run's codes into its words or out of them, whichever side is not const.
template <int kCount, class Code, class Byte>
void move_run(const Planes& planes, Code* codes, Words<Byte>& words) {
  if (planes.low_bits == 8) move_plane<kCount, 8>(codes, 0, words);
  if (planes.low_bits == 4) move_plane<kCount, 4>(codes, 0, words);
  if (planes.low_bits == 2) move_plane<kCount, 2>(codes, 0, words);
  if (planes.low_bits == 1) move_plane<kCount, 1>(codes, 0, words);
  if (planes.high_bits == 2) move_plane<kCount, 2>(codes, planes.low_bits, words);
  if (planes.high_bits == 1) move_plane<kCount, 1>(codes, planes.low_bits, words);
}

/// Stores or loads one field of one row, whichever side is not const. The field is as wide as `Stored`.
template <class Stored, class Value>
void move_field(const Value& value, std::byte* field) {
  write(field, static_cast<Stored>(value));
}

template <class Stored, class Value>
void move_field(Value& value, const std::byte* field) {
  value = read<Stored>(field);
}

template <class PlainGroup, class Byte>
void move_scales(const Layout& layout, PlainGroup& group, size_t row, Byte* tile) {
  const ScaleType type = layout.encoding->scale;
  if (type == ScaleType::f16) move_field<uint16_t>(group.scale, tile + row * 2);
  if (type == ScaleType::e8m0) move_field<uint8_t>(group.scale, tile + row);
  if (type == ScaleType::hif4) move_field<uint32_t>(group.scale, tile + row * 4);
  if (type == ScaleType::e4m3) {
    auto* bytes = reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, uint8_t, const uint8_t>*>(&group.scale);
    for (size_t i = 0; i < 4; ++i) move_field<uint8_t>(bytes[i], tile + i * layout.tile_rows + row);
  }
  if (layout.encoding->has_offset) move_field<uint16_t>(group.offset, tile + layout.offset_at() + row * 2);
}

/// Packs or unpacks the 32 signs of a run, in the order of layout.h. Each multiplication moves four bits between a
/// nibble and the lowest bits of four bytes.
void move_signs(const uint8_t* signs, Words<std::byte>& words) {
  uint32_t word = 0;
  for (int quad = 0; quad < kRun / kQuad; ++quad) {
    const uint32_t nibble = read<uint32_t>(signs) >> (4 * quad) & 15;
    word |= (nibble * 0x00204081U & kFieldMask<1>) << (quad / 2 + quad % 2 * 4);
  }
  write(words.take(), word);
}

void move_signs(uint8_t* signs, Words<const std::byte>& words) {
  const auto word = read<uint32_t>(words.take());
  uint32_t in_order = 0;
  for (int quad = 0; quad < kRun / kQuad; ++quad) {
    const uint32_t lowest_bits = word >> (quad / 2 + quad % 2 * 4) & kFieldMask<1>;
    in_order |= lowest_bits * 0x10204080U >> 28 << (4 * quad);
  }
  write(signs, in_order);
}

template <class Code, class Byte>
void move_indices(const Encoding& encoding, Code* codes, Words<Byte>& words) {
  const int count = index_count(encoding);
  for (int first = 0; first < count; first += kRun) move_run<kRun>({8}, codes + kIndexLowAt + first, words);
  for (int first = 0; first < count; first += kRun) {
    move_run<kRun>({encoding.codebook.high_bits}, codes + kIndexHighAt + first, words);
  }
  for (int first = 0; first < encoding.group && encoding.codebook.has_signs; first += kRun) {
    move_signs(codes + kSignsAt + first / 8, words);
  }
}

template <class PlainGroup, class Byte>
void move_codes(const Layout& layout, PlainGroup& group, size_t row, Byte* tile) {
  const Encoding& encoding = *layout.encoding;
  if (is_minifloat(encoding.element)) {
    Words<Byte> bytes{tile + layout.codes_at() + row, layout.tile_rows};
    for (int i = 0; i < encoding.group; ++i) move_field<uint8_t>(group.codes[i], bytes.take());
    return;
  }
  Words<Byte> words{tile + layout.sub_codes_at() + row * kQuad, layout.tile_rows * kQuad};
  const int sub_codes = sub_code_count(encoding);
  if (sub_codes == 8) move_run<8>(encoding.sub_codes, group.sub_codes, words);
  if (sub_codes == 16) move_run<16>(encoding.sub_codes, group.sub_codes, words);
  if (sub_codes == 32) move_run<32>(encoding.sub_codes, group.sub_codes, words);
  if (index_count(encoding) != 0) return move_indices(encoding, group.codes, words);
  for (int first = 0; first < encoding.group; first += kRun) move_run<kRun>(encoding.codes, group.codes + first, words);
}

template <class T>
void copy_strided(const std::byte* from, size_t from_step, std::byte* to, size_t to_step, size_t count) {
  for (size_t i = 0; i < count; ++i) write(to + i * to_step * sizeof(T), read<T>(from + i * from_step * sizeof(T)));
}

}  // namespace

void pack_group(const Layout& layout, const Group& group, size_t row, std::byte* tile) {
  move_scales(layout, group, row, tile);
  move_codes(layout, group, row, tile);
}

void unpack_group(const Layout& layout, const std::byte* tile, size_t row, Group& group) {
  group.scale = group.offset = 0;
  move_scales(layout, group, row, tile);
  move_codes(layout, group, row, tile);
}

void pack_floats(const Layout& layout, const std::byte* elements, size_t inputs, size_t row, std::byte* strip) {
  if (layout.encoding->element == Element::f32) {
    copy_strided<uint32_t>(elements, 1, strip + row * 4, layout.tile_rows, inputs);
  } else {
    copy_strided<uint16_t>(elements, 1, strip + row * 2, layout.tile_rows, inputs);
  }
}

void unpack_floats(const Layout& layout, const std::byte* strip, size_t inputs, size_t row, std::byte* elements) {
  if (layout.encoding->element == Element::f32) {
    copy_strided<uint32_t>(strip + row * 4, layout.tile_rows, elements, 1, inputs);
  } else {
    copy_strided<uint16_t>(strip + row * 2, layout.tile_rows, elements, 1, inputs);
  }
}

}  // namespace lowbit

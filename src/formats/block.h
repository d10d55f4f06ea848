#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "formats/format.h"
#include "layout/group.h"

/// A format declares its block once, as a list of fields in file order. `lower` (block to Group), `raise` (Group to
/// block) and `decode` are derived from that list. A field has a size, `kBytes`, and its own `lower` and `raise`.
/// `lower` starts from zeroed codes, so that two fields can each OR some bits into them.
namespace lowbit::formats {

static_assert(std::endian::native == std::endian::little, "model files are little-endian");

/// A field that holds a scale or an offset. Its stored bits are the Group's XOR `kFlip`.
template <uint32_t Group::* kMember, size_t kCount, uint32_t kFlip = 0>
struct Bits {
  static constexpr size_t kBytes = kCount;

  static void lower(const uint8_t* bytes, Group& group) {
    uint32_t stored = 0;
    std::memcpy(&stored, bytes, kBytes);
    group.*kMember = stored ^ kFlip;
  }

  static void raise(const Group& group, uint8_t* bytes) {
    const uint32_t stored = group.*kMember ^ kFlip;
    std::memcpy(bytes, &stored, kBytes);
  }
};

using Scale = Bits<&Group::scale, 2>;
using Offset = Bits<&Group::offset, 2>;
using NegatedOffset = Bits<&Group::offset, 2, 0x8000>;

inline constexpr auto kCodes = &Group::codes;
inline constexpr auto kSubCodes = &Group::sub_codes;

struct PlaneShape {
  size_t count;       ///< Codes in the plane.
  size_t bits;        ///< Bits that the plane holds of each code.
  size_t from_bit{};  ///< The lowest of those bits, within a code.
  size_t run;         ///< Consecutive codes fill the lowest bits of this many bytes, then their next bits, and so on.
};

/// A field that holds some bits of each code, or of each sub-code.
template <auto kMember, PlaneShape kShape>
struct Plane {
  static constexpr size_t kPerByte = 8 / kShape.bits;
  static constexpr size_t kBytes = kShape.count / kPerByte;
  static constexpr uint8_t kMask = (1 << kShape.bits) - 1;

  static void lower(const uint8_t* __restrict bytes, Group& __restrict group) {
    for (size_t start = 0; start < kBytes; start += kShape.run) {
      for (size_t i = 0; i < kShape.run; ++i) {
        for (size_t slot = 0; slot < kPerByte; ++slot) {
          const uint8_t bits = (bytes[start + i] >> (slot * kShape.bits)) & kMask;
          (group.*kMember)[start * kPerByte + slot * kShape.run + i] |= bits << kShape.from_bit;
        }
      }
    }
  }

  static void raise(const Group& __restrict group, uint8_t* __restrict bytes) {
    for (size_t start = 0; start < kBytes; start += kShape.run) {
      for (size_t i = 0; i < kShape.run; ++i) {
        uint8_t byte = 0;
        for (size_t slot = 0; slot < kPerByte; ++slot) {
          const uint8_t code = (group.*kMember)[start * kPerByte + slot * kShape.run + i];
          byte |= ((code >> kShape.from_bit) & kMask) << (slot * kShape.bits);
        }
        bytes[start + i] = byte;
      }
    }
  }
};

using WholeBytes = Plane<kCodes, PlaneShape{.count = 32, .bits = 8, .run = 32}>;
/// The order of GGUF's 4-bit blocks of 32.
using SplitNibbles = Plane<kCodes, PlaneShape{.count = 32, .bits = 4, .run = 16}>;

/// Codes or sub-codes whose zero is 128, stored as the int8 values that they stand for.
template <auto kMember, size_t kCount>
struct SignedBytes {
  static constexpr size_t kBytes = kCount;

  static void lower(const uint8_t* __restrict bytes, Group& __restrict group) {
    for (size_t i = 0; i < kCount; ++i) (group.*kMember)[i] = bytes[i] ^ 0x80;
  }

  static void raise(const Group& __restrict group, uint8_t* __restrict bytes) {
    for (size_t i = 0; i < kCount; ++i) bytes[i] = (group.*kMember)[i] ^ 0x80;
  }
};

template <const Encoding& E, class... Fields>
struct Block {
  static constexpr const Encoding& kEncoding = E;
  static constexpr size_t kValues = E.group;
  static constexpr size_t kBytes = (Fields::kBytes + ...);

  static void lower(const std::byte* __restrict block, Group& __restrict group) {
    std::memset(group.codes, 0, kValues);
    if constexpr (E.sub_group != 0) std::memset(group.sub_codes, 0, sizeof(group.sub_codes));
    group.scale = group.offset = 0;
    const auto* field = reinterpret_cast<const uint8_t*>(block);
    ((Fields::lower(field, group), field += Fields::kBytes), ...);
  }

  static void raise(const Group& group, std::byte* block) {
    auto* field = reinterpret_cast<uint8_t*>(block);
    ((Fields::raise(group, field), field += Fields::kBytes), ...);
  }

  static void decode_scaled(const std::byte* blocks, size_t count, float row_scale, float* values) {
    Group group;
    float last[kValues];
    for (size_t first = 0; first < count; first += kValues, blocks += kBytes) {
      const bool is_short = count - first < kValues;
      lower(blocks, group);
      decode_group(E, group, is_short ? last : values + first, row_scale);
      if (is_short) std::copy_n(last, count - first, values + first);
    }
  }

  static void decode(const std::byte* blocks, size_t count, float* values) { decode_scaled(blocks, count, 1, values); }

  template <auto quantize, class... Factor>
  static void encode(const float* values, size_t count, std::byte* blocks, Factor... row_scale) {
    Group group;
    float last[kValues];
    for (size_t first = 0; first < count; first += kValues, blocks += kBytes) {
      const bool is_short = count - first < kValues;
      if (is_short) std::fill(std::copy_n(values + first, count - first, last), last + kValues, 0.0F);
      quantize(is_short ? last : values + first, row_scale..., group);
      raise(group, blocks);
    }
  }
};

/// The format of the Block `B`, with no way to quantize to it.
template <class B>
constexpr Format read_only_format(std::string_view name, std::optional<uint32_t> gguf_type) noexcept {
  return {.name = name,
          .gguf_type = gguf_type,
          .block_values = B::kValues,
          .block_bytes = B::kBytes,
          .encoding = &B::kEncoding,
          .decode = B::decode,
          .encode = nullptr,
          .lower = B::lower,
          .raise = B::raise,
          .fallback = nullptr};
}

/// The format of the Block `B`. `quantize(values, group)` chooses the codes and scales for one block of values.
template <class B, void (*quantize)(const float*, Group&)>
constexpr Format block_format(std::string_view name, std::optional<uint32_t> gguf_type,
                              const Format* fallback = nullptr) noexcept {
  Format format = read_only_format<B>(name, gguf_type);
  format.encode = B::template encode<quantize>;
  format.fallback = fallback;
  return format;
}

constexpr Format padding_rows(Format format) noexcept {
  format.pads_rows = true;
  return format;
}

}  // namespace lowbit::formats

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "layout/encoding.h"

namespace lowbit {

/// A way of storing weights in a file, as a constant record. A row is a whole number of blocks; pointers to blocks
/// need no alignment.
struct Format {
  std::string_view name;
  std::optional<uint32_t> gguf_type;
  size_t block_values;
  size_t block_bytes;
  const Encoding* encoding;

  /// The definition of the format. `count` is a multiple of `block_values`.
  void (*decode)(const std::byte* blocks, size_t count, float* values);
  /// Quantizes finite values, to the same bytes on every CPU.
  void (*encode)(const float* values, size_t count, std::byte* blocks);

  /// One block as one group of `encoding`, and back to the very same bytes. Null for floats, which are their own codes.
  void (*lower)(const std::byte* block, Group& group);
  void (*raise)(const Group& group, std::byte* block);

  /// What to quantize to when a row is not a whole number of these blocks; null if there is no such format.
  const Format* fallback;

  bool is_float() const { return encoding->element != Element::integer; }
  size_t bytes_for(size_t values) const { return values / block_values * block_bytes; }
};

std::span<const Format* const> all_formats();

/// Takes a name in any case. An unknown one is an Error that lists the known.
const Format& format_named(std::string_view name);

/// Null for a type that we lack.
const Format* find_gguf_format(uint32_t gguf_type);

}  // namespace lowbit

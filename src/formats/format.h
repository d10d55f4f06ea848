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

  /// One block as one group of `encoding`, and back to the very same bytes. Null for floats and rows of trits, which
  /// the packer takes as they are.
  void (*lower)(const std::byte* block, Group& group);
  void (*raise)(const Group& group, std::byte* block);

  /// What to quantize to when a row is not a whole number of these blocks; null if there is no such format.
  const Format* fallback;

  size_t row_header_bytes = 0;      ///< Before the blocks of each row.
  size_t tensor_trailer_bytes = 0;  ///< After those of a tensor. Such a format's blocks run on across rows.

  bool is_ternary() const { return encoding->element == Element::trit; }
  bool is_float() const { return encoding->element != Element::integer && !is_ternary(); }
  /// Of one row.
  size_t bytes_for(size_t values) const { return row_header_bytes + values / block_values * block_bytes; }
};

std::span<const Format* const> all_formats();

/// Takes a name in any case. An unknown one is an Error that lists the known.
const Format& format_named(std::string_view name);

/// The first format with this id; null for a type that we lack.
const Format* find_gguf_format(uint32_t gguf_type);

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "layout/encoding.h"

namespace lowbit {

/// The f32 scale that precedes each row's blocks in some formats. `ternary` and the trellises handle their row scales
/// separately.
struct RowScale {
  /// The values whose largest magnitude sets the scale.
  enum class Scope : uint8_t {
    row,
    tensor,      ///< The whole tensor; at run time each row, since no scale may span tokens.
    calibrated,  ///< The whole tensor; at run time, a magnitude recorded by calibration.
  };

  float top = 0;  ///< The largest magnitude is scaled to this value.
  Scope scope = Scope::row;
  /// Format::encode with a given row scale.
  void (*encode)(const float* values, size_t count, float scale, std::byte* row) = nullptr;

  /// largest / top, or 1 if that is too small to invert safely, in which case the values round to zero.
  float scale_for(float largest) const { return largest / top >= 0x1p-120F ? largest / top : 1; }
};

/// A storage format, like ggml's type traits. Pointers to blocks need no alignment.
struct Format {
  std::string_view name;
  std::optional<uint32_t> gguf_type;
  size_t block_values;
  size_t block_bytes;
  const Encoding* encoding;

  /// Dequantizes one row, and so defines the format. A partial last block is taken to end in zeros.
  void (*decode)(const std::byte* blocks, size_t count, float* values);
  /// Quantizes finite values, to the same bytes on every CPU. Null for a format that we only read.
  void (*encode)(const float* values, size_t count, std::byte* blocks);

  /// Converts one block to a Group of `encoding`, and back to the same bytes. Null for floats and ternary rows, which
  /// the packer reads directly.
  void (*lower)(const std::byte* block, Group& group);
  void (*raise)(const Group& group, std::byte* block);

  /// What to quantize to when a row is not a whole number of these blocks; null if there is no such format.
  const Format* fallback;

  size_t row_header_bytes = 0;      ///< Before the blocks of each row.
  size_t tensor_trailer_bytes = 0;  ///< After a tensor's blocks, which then run on across rows.
  RowScale row_scale{};
  bool pads_rows = false;  ///< Whether a matrix may end its rows in a short block. GGUF allows none.

  bool is_ternary() const { return encoding->element == Element::trit; }
  /// Whether it is f32, f16 or bf16.
  bool is_float() const { return !is_grouped(encoding->element) && !is_ternary(); }
  /// Whether the format suits only models that were trained with ternary or 1-bit weights.
  bool holds_trits() const {
    return !is_float() && !is_trellis() && encoding->sub_group == 0 && encoding->codes.low_bits <= 2;
  }
  /// Whether its codes are those of a trellis, which stand for rotated values. See trellis_rows.h.
  bool is_trellis() const { return encoding->trellis.bits != 0; }
  bool suits_activations() const { return !holds_trits() && !is_trellis(); }
  bool has_row_scale() const { return row_scale.encode != nullptr; }
  bool scales_whole_tensors() const { return row_scale.scope != RowScale::Scope::row; }
  /// Whether using the format for activations or the KV cache needs calibration data.
  bool needs_calibration() const { return row_scale.scope == RowScale::Scope::calibrated; }
  bool fits(size_t inputs) const { return pads_rows || inputs % block_values == 0; }
  /// The size of one row of `values` values.
  size_t bytes_for(size_t values) const {
    return row_header_bytes + (values + block_values - 1) / block_values * block_bytes;
  }
};

/// The formats that we can quantize to.
std::span<const Format* const> writable_formats();
/// Those, and the formats that we only read.
std::span<const Format* const> readable_formats();

/// Takes a name in any case, with "-" and "_" alike. Null unless it is one of `writable_formats`.
const Format* find_format(std::string_view name);
/// Like `find_format`, but an unknown name is an Error that lists the known ones.
const Format& format_named(std::string_view name);
/// Like `format_named`, but a format that we only read is no error.
const Format& readable_format_named(std::string_view name);

/// The first format with this id; null for a type that we lack.
const Format* find_gguf_format(uint32_t gguf_type);

}  // namespace lowbit

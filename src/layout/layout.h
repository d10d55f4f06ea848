#pragma once

#include <cstddef>
#include <string>

#include "layout/encoding.h"

/// The byte layout of packed weight matrices. docs/internals/kernel-terms.md defines the terms (strip, tile, run, quad,
/// ...) and shows how they nest.
namespace lowbit {

/// A quad: four consecutive codes of a row, in a 32-bit word that a dot-product instruction reduces to one lane.
inline constexpr int kQuad = 4;
/// A run is 32 consecutive codes of a row, the unit that is split into bit planes.
inline constexpr int kRun = 32;

/// Where one quad of a plane lies: in which word of its run, and at which bit of each of that word's four bytes.
struct QuadPlace {
  int word;
  int shift;
};

constexpr QuadPlace low_place(const Planes& planes, int quad) {
  return {quad * planes.low_bits / 8, quad * planes.low_bits % 8};
}

/// The high plane follows the low plane of a run of `count` codes.
constexpr QuadPlace high_place(const Planes& planes, int count, int quad) {
  return {count * planes.low_bits / 32 + quad * planes.high_bits / 8, quad * planes.high_bits % 8};
}

constexpr int plane_bytes(const Planes& planes, int count) {
  return count * (planes.low_bits + planes.high_bits) / 8;
}

constexpr int sub_code_count(const Encoding& encoding) {
  return encoding.sub_group == 0 ? 0 : encoding.group / encoding.sub_group * (encoding.has_offset ? 2 : 1);
}

/// A matrix of N rows (outputs) by K inputs in tile order [N/n, K/k, n, k], where n is `tile_rows` and k is the
/// encoding's group. Rows past N are zero bytes. Within a tile every field is interleaved across the n rows, so a
/// vector load yields the same field of consecutive outputs:
///
///     scale        n x f16, or n x a HiF4 word, or for each scale of one byte, n bytes
///     offset       n x f16                      if the encoding has one
///     sub-codes    words x n x 4 bytes          if it has sub-groups; one run, low plane then high plane
///     codes        runs x words x n x 4 bytes   each run of 32 has its low plane, then its high plane
///
/// With a codebook, three fields of words x n x 4 bytes take the place of the codes:
///
///     low          the low byte of each index
///     high         their other bits, as planes of runs of 32 indices
///     signs        a word for each run; bit w + 4 h of byte j is the sign of weight j in quad 2 w + h
///
/// Minifloat codes are [k, n] bytes, and a float tile is the n weights of one input. ternary_packer.h describes ternary
/// tiles. The last tile of a strip is padded with zero weights. If rows have scales, as ternary rows always do, a
/// strip starts with its n row scales.
struct Layout {
  const Encoding* encoding;
  size_t tile_rows;

  constexpr size_t offset_at() const { return tile_rows * scale_bytes(*encoding); }
  constexpr size_t sub_codes_at() const { return offset_at() + (encoding->has_offset ? tile_rows * 2 : 0); }
  constexpr size_t codes_at() const {
    return sub_codes_at() + tile_rows * plane_bytes(encoding->sub_codes, sub_code_count(*encoding));
  }
  constexpr size_t run_bytes() const { return tile_rows * plane_bytes(encoding->codes, kRun); }

  constexpr size_t index_high_at() const { return codes_at() + tile_rows * index_count(*encoding); }
  constexpr size_t signs_at() const {
    return index_high_at() + tile_rows * index_count(*encoding) * encoding->codebook.high_bits / 8;
  }

  constexpr size_t tile_bytes() const {
    if (index_count(*encoding) != 0)
      return signs_at() + (encoding->codebook.has_signs ? tile_rows * encoding->group / 8 : 0);
    if (is_grouped(encoding->element)) return codes_at() + encoding->group / kRun * run_bytes();
    if (encoding->element == Element::trit) return tile_rows * (encoding->packing == TritPacking::triples ? 5 : 8);
    return tile_rows * (encoding->element == Element::f32 ? 4 : 2);
  }

  /// A strip is all the tiles of the same n rows.
  constexpr size_t strip_bytes(size_t inputs) const { return tiles_at() + tiles(inputs) * tile_bytes(); }
  constexpr size_t tiles_at() const { return tile_rows * row_scale_bytes(*encoding); }
  constexpr size_t tiles(size_t inputs) const { return (inputs + encoding->group - 1) / encoding->group; }
  constexpr size_t strips(size_t outputs) const { return (outputs + tile_rows - 1) / tile_rows; }
  constexpr size_t bytes(size_t outputs, size_t inputs) const { return strips(outputs) * strip_bytes(inputs); }

  constexpr Layout without_row_scales() const {
    return {encoding->unscaled ? encoding->unscaled : encoding, tile_rows};
  }
  /// The layout whose kernels multiply these tiles: this one without row scales, and with any codebook or trellis
  /// expanded.
  constexpr Layout for_kernels() const {
    return encoding->expands_to != nullptr ? Layout{encoding->expands_to, tile_rows} : without_row_scales();
  }

  friend constexpr bool operator==(const Layout&, const Layout&) = default;
};

/// Such as "i4/32 in 16x32 tiles".
std::string to_string(const Layout& layout);

}  // namespace lowbit

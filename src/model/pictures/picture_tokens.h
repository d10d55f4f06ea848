#pragma once

#include <cstddef>
#include <span>

#include "base/sha256.h"
#include "base/token.h"
#include "model/row.h"

/// In a text, each row of a picture has a negative id in place of a token: the sign, 30 bits of the picture's hash, and
/// a last bit that is set at the end of each line of the picture's grid. So whatever compares texts tells one picture
/// from another, and a text alone gives the RoPE coordinates of its rows. Tokens stand before and after each run.
namespace lowbit {

inline bool is_picture_row(Token token) {
  return token < 0;
}

/// A shorter run has only part of the hash.
inline constexpr size_t kRowsOfWholeHash = std::tuple_size_v<Digest>;

/// The id of row `index` in a grid of this many columns.
inline Token picture_row_id(const Digest& hash, size_t index, size_t columns) {
  const uint32_t ends_line = (index + 1) % columns == 0 ? 1 : 0;
  return static_cast<Token>(0x8000'0000U | hash[index % hash.size()] << 1 | ends_line);
}

/// Gives rows that follow `before` their coordinates in M-RoPE. A picture's rows have (t, t + line, t + column), where
/// t is the next position of the text. The text goes on after the largest of those, with three equal coordinates.
void set_rope_coordinates(std::span<const Token> before, std::span<Row> rows);

}  // namespace lowbit

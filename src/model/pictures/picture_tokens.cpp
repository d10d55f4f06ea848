#include "model/pictures/picture_tokens.h"

#include <algorithm>

namespace lowbit {

void set_rope_coordinates(std::span<const Token> before, std::span<Row> rows) {
  uint32_t start = 0;  // The position after the last token of text.
  uint32_t next = 0;   // The position after all coordinates so far.
  uint32_t line = 0;
  uint32_t column = 0;
  const auto advance = [&](Token token) -> RopeCoordinates {
    if (!is_picture_row(token)) {
      line = column = 0;
      start = ++next;
      return {next - 1, next - 1, next - 1};
    }
    const RopeCoordinates own{start, start + line, start + column};
    next = std::max(next, start + std::max(line, column) + 1);
    const bool ends_line = (static_cast<uint32_t>(token) & 1U) != 0;
    line += ends_line ? 1 : 0;
    column = ends_line ? 0 : column + 1;
    return own;
  };
  for (const Token token : before) advance(token);
  for (Row& row : rows) row.coordinates = advance(row.token);
}

}  // namespace lowbit

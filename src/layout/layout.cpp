#include "layout/layout.h"

#include <fmt/format.h>

namespace lowbit {

std::string to_string(const Layout& layout) {
  return fmt::format("{} in {}x{} tiles", layout.encoding->name, layout.tile_rows, layout.encoding->group);
}

}  // namespace lowbit

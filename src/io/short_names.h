#pragma once

#include <span>
#include <string_view>

namespace lowbit {

struct ShortName {
  std::string_view name;  ///< In lower case.
  std::string_view on_hub;
};

/// The first of each family is also what the family's name alone means: smollm2 is smollm2:360m.
std::span<const ShortName> short_names();

/// The hub's name for a short one. Any other name is returned as it is.
std::string_view expand_short_name(std::string_view name);

}  // namespace lowbit

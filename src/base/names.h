#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace lowbit {

/// ASCII only, whatever the locale.
inline std::string lower_case(std::string_view name) {
  std::string lowered(name);
  for (char& c : lowered) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lowered;
}

/// "a, b, c", for an error that lists the choices.
template <class Range, class NameOf = std::identity>
std::string list_names(const Range& choices, NameOf name_of = {}) {
  std::string list;
  for (const auto& choice : choices) {
    if (!list.empty()) list += ", ";
    list += std::invoke(name_of, choice);
  }
  return list;
}

}  // namespace lowbit

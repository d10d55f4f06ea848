#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lowbit {

/// The choice that `typed` is most likely a slip for, whatever its case. Empty if none is near.
std::string nearest_name(std::string_view typed, std::span<const std::string> choices);

/// " (did you mean NAME?)", to follow an unknown name in an error. Empty if no choice is near.
template <class Range, class NameOf = std::identity>
std::string did_you_mean(std::string_view typed, const Range& choices, NameOf name_of = {}) {
  std::vector<std::string> names;
  names.reserve(std::size(choices));
  for (const auto& choice : choices) names.emplace_back(std::invoke(name_of, choice));
  const std::string nearest = nearest_name(typed, names);
  return nearest.empty() ? "" : " (did you mean " + nearest + "?)";
}

}  // namespace lowbit

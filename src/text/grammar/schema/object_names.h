#pragma once

#include <string_view>
#include <vector>

#include "text/grammar/schema/conjunction.h"

namespace lowbit {

/// A property that a conjunction's schemas mention by name.
struct NamedProperty {
  std::string_view name;
  bool is_required = false;
  bool is_listed = false;  // in `properties`
  /// Whether only a negation mentions it, which is no reason to generate it.
  bool is_incidental = true;
};

/// Those that are listed come first, in their order.
std::vector<NamedProperty> named_properties(const Conjunction& all, WorkLimit& work);

/// Whether the schemas ask for names beyond their properties and patterns: by additionalProperties, or by having
/// neither.
bool invites_any_name(const Conjunction& all);
/// Whether they ask for this name, which they do not list.
bool invites_name(const Conjunction& all, std::string_view name, WorkLimit& work);

}  // namespace lowbit

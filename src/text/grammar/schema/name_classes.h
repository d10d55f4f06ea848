#pragma once

#include <memory>
#include <vector>

#include "text/grammar/schema/conjunction.h"

namespace lowbit {

/// Names that no schema lists, and that the same patternProperties match.
struct NameClass {
  /// Null for any name.
  std::shared_ptr<const StringAutomaton> names;
  /// What their values must meet.
  Conjunction content;
  bool matches_a_pattern = false;
};

/// Splits all names into classes. If there would be too many, reports the keyword and lets the classes overlap.
std::vector<NameClass> name_classes(const Conjunction& all, SchemaDocument& document, WorkLimit& work);

}  // namespace lowbit

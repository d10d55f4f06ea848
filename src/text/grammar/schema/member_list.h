#pragma once

#include <optional>
#include <vector>

#include "text/grammar/grammar.h"

namespace lowbit {

/// The members of an object, as rules.
struct MemberList {
  using Rule = GrammarBuilder::Rule;

  std::vector<GrammarBuilder::Member> named{};
  /// The first this many keep their order. The later ones may mix with free members, where that is cheap.
  size_t ordered = 0;
  /// A member with a free name, which may repeat.
  std::optional<Rule> free{};
  /// A member with a free name that must be present. It comes last, so that none can replace its value.
  std::optional<Rule> last{};
  /// The number of members beyond the required ones. Free names may be equal, so they add at most 1 toward `min`.
  uint32_t min = 0;
  uint32_t max = Grammar::kUnbounded;

  /// The rule takes about this many times the size that it would have without `min` and `max`.
  size_t counts_to_track() const;
};

GrammarBuilder::Rule add_member_list(GrammarBuilder& builder, MemberList list, GrammarBuilder::Rule separator);

}  // namespace lowbit

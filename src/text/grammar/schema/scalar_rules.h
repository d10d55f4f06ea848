#pragma once

#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "text/grammar/schema/value_rules.h"

namespace lowbit {

/// Rules for the numbers and strings that meet a conjunction without choices, negations or listed values.
class ScalarRules {
 public:
  using Rule = GrammarBuilder::Rule;

  explicit ScalarRules(ValueRules& values) : values_(values) {}

  /// `types` has Schema::kInteger, Schema::kFraction or both.
  Rule number(const Conjunction& all, unsigned types);
  Rule string(const Conjunction& all, JsonStrings& spelled);

 private:
  std::optional<Rule> multiples(const Multiples& wanted);
  Rule patterned_string(const Conjunction& all, Schema::Count length, JsonStrings& spelled, bool& is_exact);

  using Bound = std::optional<Decimal>;

  ValueRules& values_;
  std::map<std::tuple<Bound, Bound, bool, std::optional<Divisor>, std::set<Divisor>>, std::optional<Rule>> numbers_;
  std::map<std::tuple<JsonStrings*, uint32_t, uint32_t, std::vector<const StringAutomaton*>>, Rule> strings_;
};

}  // namespace lowbit

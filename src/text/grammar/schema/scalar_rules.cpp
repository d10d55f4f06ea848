#include "text/grammar/schema/scalar_rules.h"

#include <algorithm>
#include <string>
#include <utility>

#include <fmt/format.h>

namespace lowbit {

ScalarRules::Rule ScalarRules::number(const Conjunction& all, unsigned types) {
  Multiples plain{.range = common_range(all), .only_integers = (types & Schema::kFraction) == 0};
  Multiples wanted = plain;
  if (wanted.only_integers) wanted.divisor = Divisor();
  if ((types & Schema::kInteger) == 0) wanted.non_divisors.insert(Divisor());
  for (const Schema* schema : all) {
    if (schema->non_divisor) wanted.non_divisors.insert(*schema->non_divisor);
    if (!schema->divisor) continue;
    if (const auto common =
            wanted.divisor ? least_common_multiple(*wanted.divisor, *schema->divisor) : schema->divisor) {
      wanted.divisor = common;
    } else {
      values_.document.report("multipleOf", *schema);
    }
  }
  if (wanted.only_integers && wanted.divisor == Divisor()) wanted.divisor.reset();
  if (const std::optional<Rule> rule = multiples(wanted)) return *rule;
  for (const Schema* schema : all) {
    if (schema->divisor || schema->non_divisor || (schema->types & Schema::kInteger) == 0)
      values_.document.report("multipleOf", *schema);
  }
  return multiples(plain).value();
}

std::optional<ScalarRules::Rule> ScalarRules::multiples(const Multiples& wanted) {
  const auto& [range, only_integers, divisor, non_divisors] = wanted;
  const auto [entry, is_new] = numbers_.try_emplace({range.low, range.high, only_integers, divisor, non_divisors});
  if (!is_new) return entry->second;
  if (!divisor && non_divisors.empty()) {
    const auto text_of = [](const Bound& bound) { return bound ? to_text(*bound) : ""; };
    const std::string key =
        fmt::format("{} {} to {}", only_integers ? "integers" : "numbers", text_of(range.low), text_of(range.high));
    return entry->second = values_.builder.shared(
               key, [&] { return add_json_number(values_.builder, wanted.range, wanted.only_integers); });
  }
  const std::optional<StringAutomaton> texts = texts_of(wanted, values_.work);
  if (!texts) return std::nullopt;
  const Rule no_quote = values_.builder.sequence({});
  return entry->second = JsonStrings(values_.builder, no_quote, no_quote, {}).accepted_by(*texts);
}

ScalarRules::Rule ScalarRules::string(const Conjunction& all, JsonStrings& spelled) {
  Schema::Count length = common_count(all, &Schema::length);
  std::vector<const StringAutomaton*> patterns;
  for (const Schema* schema : all) {
    for (const Schema::Pattern& pattern : schema->patterns) {
      patterns.push_back(pattern.narrow.get());
      length.max = std::min(length.max, pattern.max_length);
    }
  }
  if (length.min > length.max) return values_.nothing;
  const auto key = std::tuple(&spelled, length.min, length.max, patterns);
  if (const auto known = strings_.find(key); known != strings_.end()) return known->second;
  if (patterns.empty() && !spelled.spellable()) return strings_[key] = spelled.of_length(length.min, length.max);
  // A rule that leaves something out is not shared, so that each place is reported.
  bool is_exact = true;
  const Rule rule = patterned_string(all, length, spelled, is_exact);
  if (is_exact) strings_[key] = rule;
  return rule;
}

ScalarRules::Rule ScalarRules::patterned_string(const Conjunction& all, Schema::Count length, JsonStrings& spelled,
                                                bool& is_exact) {
  std::optional<StringAutomaton> strings = spelled.spellable();
  const auto narrow_to = [&](const StringAutomaton& others) {
    values_.work.spend(others.states.size());
    auto both = strings ? intersection(*strings, others, values_.work) : others;
    if (!both) return false;
    strings = std::move(both);
    return true;
  };
  const auto report = [&](const char* keyword, const Schema& schema) {
    values_.document.report(keyword, schema);
    is_exact = false;
  };
  for (const Schema* schema : all) {
    for (const Schema::Pattern& pattern : schema->patterns) {
      if (!narrow_to(*pattern.narrow)) report(pattern.keyword, *schema);
    }
  }
  // A minimum multiplies the states, while the matcher counts up to a maximum.
  if (length.min > 0 && (length.min > StringAutomaton::kMaxStates || !narrow_to(strings_of_at_least(length.min)))) {
    for (const Schema* schema : all) {
      if (schema->length.min > 0) report("minLength", *schema);
    }
  }
  return spelled.accepted_by(*strings, length.max);
}

}  // namespace lowbit

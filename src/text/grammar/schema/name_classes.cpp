#include "text/grammar/schema/name_classes.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace lowbit {
namespace {

constexpr size_t kMaxNameClasses = 128;

/// Narrows `names`, to no name at all if need be. False if the result is too large.
bool narrow_names(NameClass& names, const StringAutomaton& others, WorkLimit& work) {
  work.spend(others.states.size());
  auto both = names.names ? intersection(*names.names, others, work) : others;
  if (both) names.names = std::make_shared<const StringAutomaton>(std::move(*both));
  return both.has_value();
}

std::optional<std::vector<NameClass>> split_names(std::vector<NameClass> classes, const Schema& schema,
                                                  WorkLimit& work) {
  // Whether one of this schema's patterns matches.
  std::vector<bool> covered(classes.size());
  for (const auto& [pattern, value] : schema.pattern_properties) {
    const auto others = pattern.narrow ? complement(*pattern.wide, work) : std::nullopt;
    if (!others || work.runs_low()) return std::nullopt;
    std::vector<NameClass> parts;
    std::vector<bool> covered_parts;
    for (size_t i = 0; i < classes.size(); ++i) {
      for (const bool matches : {true, false}) {
        NameClass part = classes[i];
        if (!narrow_names(part, matches ? *pattern.narrow : *others, work)) return std::nullopt;
        if (matches) conjoin(part.content, value, work);
        if (accepts_nothing(*part.names) || common_types(part.content) == 0) continue;
        part.matches_a_pattern = part.matches_a_pattern || matches;
        parts.push_back(std::move(part));
        covered_parts.push_back(covered[i] || matches);
      }
    }
    if (parts.size() > kMaxNameClasses) return std::nullopt;
    classes = std::move(parts);
    covered = std::move(covered_parts);
  }
  for (size_t i = 0; i < classes.size(); ++i) {
    if (!covered[i]) conjoin(classes[i].content, schema.other_properties, work);
  }
  std::erase_if(classes, [](const NameClass& names) { return common_types(names.content) == 0; });
  return classes;
}

}  // namespace

std::vector<NameClass> name_classes(const Conjunction& all, SchemaDocument& document, WorkLimit& work) {
  std::vector<NameClass> classes(1);
  std::vector<NameClass> overlapping;
  for (const Schema* schema : all) {
    if (auto parts = split_names(classes, *schema, work)) {
      classes = std::move(*parts);
      continue;
    }
    document.report("patternProperties", *schema);
    for (const auto& [pattern, value] : schema->pattern_properties) {
      overlapping.push_back({pattern.narrow, {}, true});
      conjoin(overlapping.back().content, value, work);
    }
    for (NameClass& names : classes) conjoin(names.content, schema->other_properties, work);
  }
  classes.insert(classes.end(), overlapping.begin(), overlapping.end());
  return classes;
}

}  // namespace lowbit

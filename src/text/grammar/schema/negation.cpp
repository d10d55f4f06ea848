#include "text/grammar/schema/negation.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "text/grammar/schema/object_names.h"
#include "text/grammar/schema/value_check.h"

namespace lowbit {
namespace {

constexpr size_t kMaxVariants = 256;
constexpr size_t kStepsPerResolution = 1'000'000;
// Each variant of an object repeats its properties in the grammar.
constexpr size_t kMaxAddedProperties = 40'000;

bool is_negation(const Schema* schema) {
  return schema->negated != nullptr;
}

}  // namespace

Conjunction without_negations(Conjunction all) {
  std::erase_if(all, is_negation);
  return all;
}

std::optional<std::vector<Conjunction>> NegationResolver::resolve(const Conjunction& all) {
  const size_t last_step = work_.spent() + kStepsPerResolution;
  std::vector<Conjunction> variants;
  size_t properties = 0;
  for (std::vector<Conjunction> pending{all}; !pending.empty();) {
    if (variants.size() == kMaxVariants || work_.spent() > last_step || work_.runs_low()) return std::nullopt;
    Conjunction current = std::move(pending.back());
    pending.pop_back();
    if (is_contradictory(current)) continue;
    drop_idle_negations(current);
    const auto first = std::ranges::find_if(current, is_negation);
    if (first == current.end()) {
      for (const Schema* schema : current) properties += variants.empty() ? 0 : 1 + schema->properties.size();
      variants.push_back(std::move(current));
      continue;
    }
    const Violations& violations = violations_.of(**first);
    if ((violations.incomplete_types & common_types(current)) != 0) return std::nullopt;
    current.erase(first);
    for (const Schema* way : violations.ways) add_way(current, way, pending);
  }
  if (added_properties_ + properties > kMaxAddedProperties) return std::nullopt;
  added_properties_ += properties;
  return variants;
}

void NegationResolver::drop_idle_negations(Conjunction& all) {
  const Conjunction plain = without_negations(all);
  std::erase_if(all, [&](const Schema* schema) {
    if (!is_negation(schema) || work_.runs_low()) return false;
    Conjunction both = plain;
    conjoin(both, schema->negated, work_);
    return is_contradictory(both);
  });
}

void NegationResolver::add_way(const Conjunction& all, const Schema* way, std::vector<Conjunction>& pending) {
  work_.spend(all.size());
  if ((common_types(all) & way->types) == 0) return;
  const auto add = [&](const Schema* schema) {
    work_.spend(all.size());
    conjoin(pending.emplace_back(all), schema, work_);
  };
  if (way->is_derived && !way->required.empty() && !may_generate(all, way->required[0])) return;
  if (!way->some_property) return add(way);

  Conjunction names;
  conjoin(names, way->some_property->name, work_);
  for (const NamedProperty& property : named_properties(all, work_)) {
    if (satisfies(property.name, names, Leaning::narrow, work_)) add(for_name(*way, property.name));
  }
  const auto is_closed = [](const Schema* schema) {
    return schema->other_properties != nullptr && schema->other_properties->types == 0 &&
           schema->pattern_properties.empty();
  };
  if (std::ranges::none_of(all, is_closed)) add(way);
}

bool NegationResolver::may_generate(const Conjunction& all, std::string_view name) {
  // A branch that is still to be chosen may list the name.
  const auto may_name_it = [&](const Schema* schema) {
    work_.spend(schema->required.size() / 4);
    return !schema->options.empty() || (!schema->is_derived && std::ranges::count(schema->required, name) > 0);
  };
  return admits_unlisted_ || invites_name(all, name, work_) || std::ranges::any_of(all, may_name_it);
}

const Schema* NegationResolver::for_name(const Schema& way, std::string_view name) {
  const Schema*& known = named_ways_[{&way, name}];
  if (known != nullptr) return known;
  Schema& named = document_.add(way.place, work_);
  named.origin = way.origin;
  named.is_derived = named.constrains = true;
  named.types = Schema::kObject;
  named.required.push_back(name);
  if (way.some_property->value != nullptr) named.properties.emplace(name, way.some_property->value);
  return known = &named;
}

}  // namespace lowbit

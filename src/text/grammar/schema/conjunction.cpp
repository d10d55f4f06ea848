#include "text/grammar/schema/conjunction.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

namespace lowbit {
namespace {

bool values_differ(const Conjunction& a, const Conjunction& b, WorkLimit& work) {
  work.spend(a.size() + b.size());
  const unsigned types = common_types(a) & common_types(b);
  if (types == 0) return true;
  const Schema* listed = find_listing(a);
  const Schema* other = find_listing(b);
  if (listed == nullptr) return other != nullptr && values_differ(b, a, work);
  return std::none_of(listed->values->begin(), listed->values->end(), [&](const auto& entry) {
    work.spend(1 + entry.first.size() / 64);
    return (type_of(*entry.second) & types) != 0 && (other == nullptr || other->values->contains(entry.first));
  });
}

/// Whether `a` requires a property whose values in `a` and `b` differ.
bool property_differs(const Conjunction& a, const Conjunction& b, WorkLimit& work) {
  for (const Schema* schema : a) {
    for (const std::string_view name : schema->required) {
      const Conjunction in_a = conjunction_for_property(a, name, Leaning::wide, work);
      if (values_differ(in_a, conjunction_for_property(b, name, Leaning::wide, work), work)) return true;
    }
  }
  return false;
}

}  // namespace

unsigned type_of(const Json& value) {
  if (value.is_number()) {
    const auto number = value.get<double>();
    return number == std::floor(number) ? Schema::kInteger : Schema::kFraction;
  }
  if (value.is_string()) return Schema::kString;
  if (value.is_boolean()) return Schema::kBoolean;
  if (value.is_array()) return Schema::kArray;
  return value.is_object() ? Schema::kObject : Schema::kNull;
}

void conjoin(Conjunction& all, const Schema* schema, WorkLimit& work) {
  work.spend(1);
  if (schema == nullptr) return;
  work.spend(all.size() / 8);
  if (schema->constrains && std::find(all.begin(), all.end(), schema) == all.end()) all.push_back(schema);
  for (const Schema* part : schema->all_of) conjoin(all, part, work);
}

Conjunction conjunction_for_property(const Conjunction& all, std::string_view name, Leaning leaning, WorkLimit& work) {
  work.spend(all.size() * (1 + name.size() / 64));
  Conjunction parts;
  for (const Schema* schema : all) {
    for (const Schema* part : schema->property(name, leaning, work)) conjoin(parts, part, work);
  }
  return parts;
}

Conjunction conjunction_for_item(const Conjunction& all, size_t index, WorkLimit& work) {
  Conjunction parts;
  for (const Schema* schema : all) conjoin(parts, schema->item(index), work);
  return parts;
}

unsigned common_types(const Conjunction& all) {
  unsigned types = Schema::kAnyType;
  for (const Schema* schema : all) types &= schema->types;
  return types;
}

Schema::Count common_count(const Conjunction& all, Schema::Count Schema::* count) {
  Schema::Count common;
  for (const Schema* schema : all) {
    common = {std::max(common.min, (schema->*count).min), std::min(common.max, (schema->*count).max)};
  }
  return common;
}

NumberRange common_range(const Conjunction& all) {
  NumberRange range;
  for (const Schema* schema : all) range.narrow(schema->range);
  return range;
}

const Schema* find_listing(const Conjunction& all) {
  const auto found = std::ranges::find_if(all, [](const Schema* schema) { return schema->values.has_value(); });
  return found == all.end() ? nullptr : *found;
}

bool are_plainly_disjoint(const Conjunction& a, const Conjunction& b, WorkLimit& work) {
  if (values_differ(a, b, work)) return true;
  return (common_types(a) & common_types(b)) == Schema::kObject &&
         (property_differs(a, b, work) || property_differs(b, a, work));
}

}  // namespace lowbit

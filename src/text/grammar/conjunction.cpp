#include "text/grammar/conjunction.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include <nlohmann/json.hpp>

namespace lowbit {
namespace {

// Bounds the stack: a value's levels multiply with those of the schemas that apply to each.
constexpr size_t kMaxCheckDepth = 400;
// The proof compares every pair.
constexpr size_t kMaxDisjointOptions = 500;

class ValueChecker {
 public:
  explicit ValueChecker(WorkLimit& work) : work_(work) {}

  bool meets(const Json& value, const Schema* schema, size_t depth) {
    if (schema == nullptr) return true;
    if (depth > kMaxCheckDepth) fail("the schema at {} lies too deep to check an enum or const by it", schema->place);
    work_.spend(2);
    const auto meets_part = [&](const Schema* part) { return meets(value, part, depth + 1); };
    if (!schema->options.empty()) return std::any_of(schema->options.begin(), schema->options.end(), meets_part);
    if ((schema->types & type_of(value)) == 0) return false;
    if (schema->values && !schema->values->contains(canonical_text(value, work_))) return false;
    if (value.is_number() && !number_meets(value, schema->range)) return false;
    if (value.is_string() && !string_meets(value.get_ref<const std::string&>(), *schema)) return false;
    if (value.is_array() && !array_meets(value, *schema, depth + 1)) return false;
    if (value.is_object() && !object_meets(value, *schema, depth + 1)) return false;
    return std::all_of(schema->all_of.begin(), schema->all_of.end(), meets_part);
  }

 private:
  bool number_meets(const Json& number, const NumberRange& range) {
    if (!range.low && !range.high) return true;
    const Decimal decimal = to_decimal(number);
    work_.spend(8 + decimal.whole.size());
    return range.contains(decimal);
  }

  bool string_meets(const std::string& text, const Schema& schema) {
    work_.spend(text.size() / 16);
    const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
    return schema.length.contains(std::count_if(text.begin(), text.end(), starts_character)) &&
           std::all_of(schema.patterns.begin(), schema.patterns.end(),
                       [&](const Schema::Pattern& pattern) { return accepts(pattern.strings, text, work_); });
  }

  bool array_meets(const Json& array, const Schema& schema, size_t depth) {
    work_.spend(array.size());
    for (size_t i = 0; i < array.size(); ++i) {
      if (!meets(array[i], schema.item(i), depth)) return false;
    }
    return schema.item_count.contains(array.size());
  }

  bool object_meets(const Json& object, const Schema& schema, size_t depth) {
    std::unordered_set<std::string_view> names;
    for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
      work_.spend(4 + name.size() / 16);
      names.insert(name);
      if (!meets(name, schema.property_names, depth) || !meets(value, schema.property(name), depth)) return false;
    }
    return schema.property_count.contains(names.size()) &&
           std::all_of(schema.required.begin(), schema.required.end(), [&](std::string_view name) {
             work_.spend(1 + name.size() / 16);
             return names.contains(name);
           });
  }

  WorkLimit& work_;
};

bool values_differ(const Conjunction& a, const Conjunction& b, WorkLimit& work) {
  work.spend(a.size() + b.size());
  const unsigned types = common_types(a) & common_types(b);
  if (types == 0) return true;
  const auto lists_values = [](const Schema* schema) { return schema->values.has_value(); };
  const auto listed = std::find_if(a.begin(), a.end(), lists_values);
  const auto other = std::find_if(b.begin(), b.end(), lists_values);
  if (listed == a.end()) return other != b.end() && values_differ(b, a, work);
  return std::none_of((*listed)->values->begin(), (*listed)->values->end(), [&](const auto& entry) {
    work.spend(1 + entry.first.size() / 64);
    return (type_of(*entry.second) & types) != 0 && (other == b.end() || (*other)->values->contains(entry.first));
  });
}

/// Whether `a` requires a property whose values in `a` and `b` differ.
bool property_differs(const Conjunction& a, const Conjunction& b, WorkLimit& work) {
  for (const Schema* schema : a) {
    for (const std::string_view name : schema->required) {
      const Conjunction in_a = conjunction_for_property(a, name, work);
      if (values_differ(in_a, conjunction_for_property(b, name, work), work)) return true;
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

Conjunction conjunction_for_property(const Conjunction& all, std::string_view name, WorkLimit& work) {
  work.spend(all.size() * (name.size() / 64));
  Conjunction parts;
  for (const Schema* schema : all) conjoin(parts, schema->property(name), work);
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

bool satisfies(const Json& value, const Conjunction& all, WorkLimit& work) {
  ValueChecker checker(work);
  return std::all_of(all.begin(), all.end(), [&](const Schema* schema) { return checker.meets(value, schema, 0); });
}

bool are_disjoint(const std::vector<Conjunction>& options, WorkLimit& work) {
  if (options.size() > kMaxDisjointOptions) return false;
  for (size_t i = 0; i < options.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const Conjunction& a = options[i];
      const Conjunction& b = options[j];
      if (values_differ(a, b, work)) continue;
      if ((common_types(a) & common_types(b)) != Schema::kObject) return false;
      if (!property_differs(a, b, work) && !property_differs(b, a, work)) return false;
    }
  }
  return true;
}

}  // namespace lowbit

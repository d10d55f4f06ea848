#include "text/grammar/schema/violations.h"

#include <algorithm>
#include <memory>
#include <utility>

#include <nlohmann/json.hpp>

#include "text/grammar/schema/conjunction.h"

namespace lowbit {

/// Lists the violations of one schema.
class ViolationLister {
 public:
  ViolationLister(ViolationTable& table, const Schema& negation)
      : table_(table), work_(table.work_), negation_(negation), schema_(*negation.negated) {}

  Violations list() && {
    if (schema_.negated != nullptr) return {{schema_.negated}};
    if (!schema_.options.empty()) add_failed_choice();
    if (schema_.types != Schema::kAnyType) add_way(Schema::kAnyType & ~schema_.types);
    if (schema_.values) add_unlisted_values();
    if (allows(Schema::kNumber)) add_numbers();
    if (allows(Schema::kString)) add_strings();
    if (allows(Schema::kArray)) add_arrays();
    if (allows(Schema::kObject)) add_objects();
    for (const Schema* part : schema_.all_of) result_.ways.push_back(negation_of(part));
    return std::move(result_);
  }

 private:
  using Strings = std::shared_ptr<const StringAutomaton>;

  bool allows(unsigned types) const { return (schema_.types & types) != 0; }
  static bool can_fail(const Schema* schema) { return schema != nullptr && !schema->accepts_anything(); }

  Schema& derive(unsigned types) {
    Schema& derived = table_.document_.add(negation_.place, work_);
    derived.origin = negation_.origin;
    derived.is_derived = derived.constrains = true;
    derived.types = types;
    return derived;
  }

  Schema& add_way(unsigned types) {
    Schema& way = derive(types);
    result_.ways.push_back(&way);
    return way;
  }

  const Schema* negation_of(const Schema* schema) {
    const Schema*& known = table_.negations_[{schema, negation_.origin, negation_.place}];
    if (known == nullptr) {
      Schema& negation = derive(Schema::kAnyType);
      negation.negated = schema;
      known = &negation;
    }
    return known;
  }

  void add_counts(unsigned type, Schema::Count Schema::* count) {
    const auto [min, max] = schema_.*count;
    if (min > 0) (add_way(type).*count).max = min - 1;
    // The largest count stands for all that are larger still.
    if (max < Grammar::kUnbounded - 1) (add_way(type).*count).min = max + 1;
  }

  /// No option is met, or for oneOf, one is met together with a later one.
  void add_failed_choice() {
    Schema& none = add_way(Schema::kAnyType);
    for (const Schema* option : schema_.options) none.all_of.push_back(negation_of(option));
    if (!schema_.has_exclusive_options) return;
    for (auto option = schema_.options.begin(); option + 1 != schema_.options.end(); ++option) {
      Schema& later = derive(Schema::kAnyType);
      later.options.assign(option + 1, schema_.options.end());
      work_.spend(later.options.size());
      add_way(Schema::kAnyType).all_of = {*option, &later};
    }
  }

  void add_unlisted_values() {
    static const Json booleans[] = {false, true};
    std::vector<std::string_view> texts;
    std::map<Decimal, const Json*> numbers;
    unsigned listed_types = 0;
    for (const auto& [key, value] : *schema_.values) {
      work_.spend(4);
      listed_types |= value->is_number() ? Schema::kNumber : type_of(*value);
      if (value->is_string()) texts.emplace_back(value->get_ref<const std::string&>());
      if (value->is_number()) numbers.emplace(to_decimal(*value), value);
      if (value->is_structured() && !value->empty()) result_.incomplete_types |= type_of(*value);
    }
    if ((schema_.types & ~listed_types) != 0) add_way(schema_.types & ~listed_types);
    const unsigned listed_only_empty = listed_types & ~result_.incomplete_types;
    if ((listed_only_empty & Schema::kArray) != 0) add_way(Schema::kArray).item_count.min = 1;
    if ((listed_only_empty & Schema::kObject) != 0) add_way(Schema::kObject).property_count.min = 1;
    for (const Json& boolean : booleans) {
      if ((listed_types & Schema::kBoolean) == 0 || schema_.values->contains(boolean.dump())) continue;
      add_way(Schema::kBoolean).values.emplace().emplace(boolean.dump(), &boolean);
    }
    if (!texts.empty()) add_way(Schema::kString).patterns.push_back(other_than(texts));
    if (numbers.empty()) return;
    Schema* gap = &add_way(Schema::kNumber);
    for (const auto& [decimal, number] : numbers) {
      gap->range.lower_high(*number, true);
      gap = &add_way(Schema::kNumber);
      gap->range.raise_low(*number, true);
    }
  }

  Schema::Pattern other_than(const std::vector<std::string_view>& texts) {
    const Strings others = std::make_shared<const StringAutomaton>(strings_other_than(texts, work_));
    return {negation_.origin, others, others};
  }

  /// Empty if too little is known of the strings that fail the pattern.
  std::optional<Schema::Pattern> opposite_of(const Schema::Pattern& pattern) {
    const auto others_than = [&](const Strings& strings) -> Strings {
      auto others = strings ? complement(*strings, work_) : std::nullopt;
      return others ? std::make_shared<const StringAutomaton>(std::move(*others)) : nullptr;
    };
    Strings narrow = others_than(pattern.wide);
    if (!narrow) return std::nullopt;
    const bool is_whole = pattern.max_length == Grammar::kUnbounded;
    return Schema::Pattern{negation_.origin, std::move(narrow), is_whole ? others_than(pattern.narrow) : nullptr};
  }

  void add_numbers() {
    for (const NumberRange& range : schema_.beyond_range) add_way(Schema::kNumber).range = range;
    if (schema_.divisor) add_way(Schema::kNumber).non_divisor = schema_.divisor;
  }

  void add_strings() {
    add_counts(Schema::kString, &Schema::length);
    for (const Schema::Pattern& pattern : schema_.patterns) {
      if (auto others = opposite_of(pattern)) {
        add_way(Schema::kString).patterns.push_back(std::move(*others));
      } else {
        result_.incomplete_types |= Schema::kString;
      }
    }
  }

  void add_arrays() {
    add_counts(Schema::kArray, &Schema::item_count);
    for (size_t i = 0; i < schema_.prefix_items.size(); ++i) {
      if (!can_fail(schema_.prefix_items[i])) continue;
      Schema& way = add_way(Schema::kArray);
      work_.spend(i);
      way.item_count.min = static_cast<uint32_t>(i + 1);
      way.prefix_items.resize(i);
      way.prefix_items.push_back(negation_of(schema_.prefix_items[i]));
    }
    if (can_fail(schema_.other_items)) {
      add_way(Schema::kArray).some_item = {negation_of(schema_.other_items), schema_.prefix_items.size()};
    }
    if (schema_.some_item) add_way(Schema::kArray).other_items = negation_of(schema_.some_item->value);
  }

  void add_objects() {
    add_counts(Schema::kObject, &Schema::property_count);
    for (const std::string_view name : schema_.required) add_way(Schema::kObject).properties.emplace(name, &derive(0));
    for (const std::string_view name : schema_.property_order) {
      const Schema* value = schema_.properties.at(name);
      if (!can_fail(value)) continue;
      Schema& way = add_way(Schema::kObject);
      way.required.push_back(name);
      way.properties.emplace(name, negation_of(value));
    }
    if (can_fail(schema_.property_names))
      add_way(Schema::kObject).some_property = {negation_of(schema_.property_names), nullptr};
    for (const auto& [names, value] : schema_.pattern_properties) {
      if (!names.narrow || !can_fail(value)) continue;
      Schema& name = derive(Schema::kString);
      name.patterns.push_back(names);
      add_way(Schema::kObject).some_property = {&name, negation_of(value)};
    }
    if (can_fail(schema_.other_properties)) add_other_property();
  }

  void add_other_property() {
    Schema& name = derive(Schema::kString);
    name.patterns.push_back(other_than(schema_.property_order));
    for (const Schema::PatternProperty& property : schema_.pattern_properties) {
      auto others = opposite_of(property.names);
      if (!others) {
        result_.incomplete_types |= Schema::kObject;
        return;
      }
      name.patterns.push_back(std::move(*others));
    }
    const bool allows_none = schema_.other_properties->types == 0;
    add_way(Schema::kObject).some_property = {&name, allows_none ? nullptr : negation_of(schema_.other_properties)};
  }

  ViolationTable& table_;
  WorkLimit& work_;
  const Schema& negation_;
  const Schema& schema_;
  Violations result_;
};

const Violations& ViolationTable::of(const Schema& negation) {
  const auto [entry, is_new] = violations_.try_emplace(&negation);
  if (is_new) entry->second = ViolationLister(*this, negation).list();
  return entry->second;
}

}  // namespace lowbit

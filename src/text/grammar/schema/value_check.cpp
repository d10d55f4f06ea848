#include "text/grammar/schema/value_check.h"

#include <algorithm>
#include <unordered_set>

#include <nlohmann/json.hpp>

namespace lowbit {
namespace {

// Bounds the stack: a value's levels multiply with those of the schemas that apply to each.
constexpr size_t kMaxCheckDepth = 400;

class ValueChecker {
 public:
  ValueChecker(Leaning leaning, WorkLimit& work) : leaning_(leaning), work_(work) {}

  bool meets(const Json& value, const Schema* schema, size_t depth) {
    if (schema == nullptr) return true;
    const auto meets_part = [&](const Schema* part) { return meets(value, part, depth + 1); };
    return meets_own_keywords(value, schema, depth) && std::ranges::all_of(schema->all_of, meets_part);
  }

  /// Leaves out `all_of`.
  bool meets_own_keywords(const Json& value, const Schema* schema, size_t depth) {
    if (depth > kMaxCheckDepth) fail("the schema at {} lies too deep to check an enum or const by it", schema->place);
    work_.spend(2);
    const auto meets_part = [&](const Schema* part) { return meets(value, part, depth + 1); };
    if (schema->negated != nullptr) return !opposed().meets(value, schema->negated, depth + 1);
    if (schema->has_exclusive_options) return meets_only_one(value, schema->options, depth + 1);
    if (!schema->options.empty()) return std::any_of(schema->options.begin(), schema->options.end(), meets_part);
    if ((schema->types & type_of(value)) == 0) return false;
    if (schema->values && !schema->values->contains(canonical_text(value, work_))) return false;
    if (value.is_number() && !number_meets(value, *schema)) return false;
    if (value.is_string() && !string_meets(value.get_ref<const std::string&>(), *schema)) return false;
    if (value.is_array() && !array_meets(value, *schema, depth + 1)) return false;
    return !value.is_object() || object_meets(value, *schema, depth + 1);
  }

 private:
  ValueChecker opposed() const { return {opposite(leaning_), work_}; }

  bool meets_only_one(const Json& value, const std::vector<const Schema*>& options, size_t depth) {
    const auto met = std::ranges::find_if(options, [&](const Schema* option) { return meets(value, option, depth); });
    if (met == options.end()) return false;
    const auto is_met_too = [&](const Schema* option) { return opposed().meets(value, option, depth); };
    if (leaning_ == Leaning::wide) return std::ranges::count_if(options, is_met_too) <= 1;
    return std::none_of(options.begin(), met, is_met_too) && std::none_of(met + 1, options.end(), is_met_too);
  }

  bool number_meets(const Json& number, const Schema& schema) {
    if (!schema.range.low && !schema.range.high && !schema.divisor && !schema.non_divisor) return true;
    const Decimal decimal = to_decimal(number);
    work_.spend(8 + decimal.whole.size());
    return schema.range.contains(decimal) && (!schema.divisor || is_multiple(decimal, *schema.divisor)) &&
           (!schema.non_divisor || !is_multiple(decimal, *schema.non_divisor));
  }

  bool string_meets(const std::string& text, const Schema& schema) {
    work_.spend(text.size() / 16);
    const auto matches = [&](const Schema::Pattern& pattern) { return pattern.matches(text, leaning_, work_); };
    return schema.length.contains(string_length(text)) && std::ranges::all_of(schema.patterns, matches);
  }

  bool array_meets(const Json& array, const Schema& schema, size_t depth) {
    work_.spend(array.size());
    for (size_t i = 0; i < array.size(); ++i) {
      if (!meets(array[i], schema.item(i), depth)) return false;
    }
    bool is_found = !schema.some_item;
    for (size_t i = is_found ? 0 : schema.some_item->first; !is_found && i < array.size(); ++i) {
      is_found = meets(array[i], schema.some_item->value, depth);
    }
    return is_found && schema.item_count.contains(array.size());
  }

  bool object_meets(const Json& object, const Schema& schema, size_t depth) {
    std::unordered_set<std::string_view> names;
    bool is_found = !schema.some_property;
    for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
      work_.spend(4 + name.size() / 16);
      names.insert(name);
      if (!meets(name, schema.property_names, depth)) return false;
      for (const Schema* part : schema.property(name, leaning_, work_)) {
        if (!meets(value, part, depth)) return false;
      }
      is_found = is_found ||
                 (meets(name, schema.some_property->name, depth) && meets(value, schema.some_property->value, depth));
    }
    return is_found && schema.property_count.contains(names.size()) &&
           std::all_of(schema.required.begin(), schema.required.end(), [&](std::string_view name) {
             work_.spend(1 + name.size() / 16);
             return names.contains(name);
           });
  }

  Leaning leaning_;
  WorkLimit& work_;
};

}  // namespace

bool satisfies(const Json& value, const Conjunction& all, Leaning leaning, WorkLimit& work) {
  ValueChecker checker(leaning, work);
  return std::ranges::all_of(all, [&](const Schema* schema) { return checker.meets_own_keywords(value, schema, 0); });
}

}  // namespace lowbit

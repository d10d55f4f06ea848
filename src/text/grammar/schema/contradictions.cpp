#include "text/grammar/schema/contradictions.h"

#include <algorithm>
#include <iterator>

#include <nlohmann/json.hpp>

#include "text/grammar/schema/value_check.h"

namespace lowbit {
namespace {

constexpr size_t kStepsPerProof = 50'000;
constexpr size_t kMaxProofDepth = 24;

bool is_fork(const Schema* schema) {
  return !schema->options.empty() || schema->negated != nullptr;
}

bool is_impossible(Schema::Count count) {
  return count.min > count.max;
}

}  // namespace

bool ContradictionFinder::is_contradictory(const Conjunction& all) {
  last_step_ = work_.spent() + kStepsPerProof;
  return is_empty(all, 0);
}

bool ContradictionFinder::is_empty(const Conjunction& all, size_t depth) {
  work_.spend(4 + all.size());
  if (common_types(all) == 0) return true;
  if (all.empty() || depth > kMaxProofDepth || work_.spent() > last_step_) return false;
  // While the search lasts, the entry also ends a recursion through the same conjunction.
  const auto [entry, is_new] = known_.try_emplace(all, false);
  if (!is_new) return entry->second;
  work_.spend(8);
  if (search(all, depth + 1)) return entry->second = true;
  if (depth > 0 && work_.spent() > last_step_) known_.erase(entry);
  return false;
}

bool ContradictionFinder::search(const Conjunction& all, size_t depth) {
  if (const Schema* listing = find_listing(all)) {
    return std::ranges::none_of(*listing->values,
                                [&](const auto& entry) { return satisfies(*entry.second, all, Leaning::wide, work_); });
  }
  const unsigned types = common_types(all);
  const auto lacks = [&](unsigned type) { return (types & type) == 0; };
  const NumberRange range = common_range(all);
  if (lacks(Schema::kNull | Schema::kBoolean) &&
      (lacks(Schema::kNumber) || (range.low && range.high && *range.low > *range.high)) &&
      (lacks(Schema::kString) || is_impossible(common_count(all, &Schema::length))) &&
      (lacks(Schema::kArray) || has_no_array(all, depth)) && (lacks(Schema::kObject) || has_no_object(all, depth))) {
    return true;
  }
  return std::ranges::any_of(all,
                             [&](const Schema* schema) { return is_fork(schema) && has_no_way(all, *schema, depth); });
}

bool ContradictionFinder::has_no_array(const Conjunction& all, size_t depth) {
  const Schema::Count count = common_count(all, &Schema::item_count);
  if (is_impossible(count)) return true;
  size_t prefix = 0;
  for (const Schema* schema : all) prefix = std::max(prefix, schema->prefix_items.size());
  for (size_t i = 0; i < count.min && i <= prefix; ++i) {
    if (is_empty(conjunction_for_item(all, i, work_), depth)) return true;
  }
  return std::ranges::any_of(all, [&](const Schema* schema) {
    if (!schema->some_item) return false;
    if (schema->some_item->first >= count.max) return true;
    Conjunction item = conjunction_for_item(all, prefix, work_);
    conjoin(item, schema->some_item->value, work_);
    return schema->some_item->first >= prefix && is_empty(item, depth);
  });
}

bool ContradictionFinder::has_no_object(const Conjunction& all, size_t depth) {
  const Schema::Count count = common_count(all, &Schema::property_count);
  if (is_impossible(count)) return true;
  std::vector<Conjunction> values;
  for (const Schema* schema : all) {
    for (const std::string_view name : schema->required) {
      values.push_back(conjunction_for_property(all, name, Leaning::wide, work_));
      if (count.max == 0 || common_types(values.back()) == 0) return true;
    }
  }
  // Listed values are quick to compare, and they are what most unions differ in.
  std::partition(values.begin(), values.end(), [](const Conjunction& value) { return find_listing(value) != nullptr; });
  return std::ranges::any_of(values, [&](const Conjunction& value) {
    return (value.size() > 1 || std::ranges::any_of(value, is_fork)) && is_empty(value, depth);
  });
}

bool ContradictionFinder::has_no_way(const Conjunction& all, const Schema& fork, size_t depth) {
  const std::vector<const Schema*>* ways = &fork.options;
  if (fork.negated != nullptr) {
    Conjunction unwanted;
    conjoin(unwanted, fork.negated, work_);
    if (std::ranges::all_of(unwanted, [&](const Schema* part) { return std::ranges::count(all, part) > 0; }))
      return true;
    if (work_.spent() > last_step_) return false;
    const Violations& violations = violations_.of(fork);
    if ((violations.incomplete_types & common_types(all)) != 0) return false;
    ways = &violations.ways;
  }
  Conjunction plain;
  std::ranges::remove_copy_if(all, std::back_inserter(plain), is_fork);
  return std::ranges::all_of(*ways, [&](const Schema* way) {
    Conjunction chosen = plain;
    conjoin(chosen, way, work_);
    return is_empty(chosen, depth);
  });
}

}  // namespace lowbit

#include "text/grammar/schema/object_rules.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include <nlohmann/json.hpp>

#include "text/grammar/schema/value_check.h"

namespace lowbit {
namespace {

constexpr size_t kMaxCountedMembers = 20'000;

}  // namespace

ObjectRules::Rule ObjectRules::object(const Conjunction& all, bool is_arguments) {
  Layout layout{all, is_arguments ? values_.options.members : nullptr, named_properties(all, values_.work)};
  for (const Schema* schema : all) conjoin(layout.names, schema->property_names, values_.work);
  const auto has_patterns = [](const Schema* schema) { return !schema->pattern_properties.empty(); };
  const bool needs_more_names = common_count(all, &Schema::property_count).min > layout.properties.size() &&
                                std::ranges::none_of(all, has_patterns);
  layout.takes_any_name = values_.options.admits_unlisted || invites_any_name(all) || needs_more_names;

  MemberList list;
  add_named(layout, list);
  add_free(layout, list);
  if (!add_counts(layout, list)) return values_.nothing;
  if (is_arguments && list.named.size() < Grammar::kMaxUnorderedMembers) list.ordered = 0;
  if (layout.punctuation != nullptr)
    return add_member_list(values_.builder, std::move(list), layout.punctuation->separator);
  const Rule body = add_member_list(values_.builder, std::move(list), values_.spelling.comma());
  return values_.builder.sequence({values_.text("{"), values_.spelling.gap(), body, values_.text("}")});
}

void ObjectRules::add_named(const Layout& layout, MemberList& list) {
  WorkLimit& work = values_.work;
  for (const NamedProperty& property : layout.properties) {
    const Conjunction content = conjunction_for_property(layout.all, property.name, Leaning::narrow, work);
    const bool is_invited =
        !property.is_incidental || layout.takes_any_name || invites_name(layout.all, property.name, work);
    if (!is_invited || common_types(content) == 0 || !satisfies(property.name, layout.names, Leaning::narrow, work)) {
      if (property.is_required) list.named.push_back({values_.nothing, true});
      continue;
    }
    const auto [entry, is_new] = named_members_.try_emplace({property.name, content, layout.punctuation != nullptr});
    if (is_new) {
      const Rule name =
          layout.punctuation != nullptr ? values_.text(property.name) : values_.spelling.name(property.name);
      entry->second = member(layout, name, content);
    }
    list.named.push_back({entry->second, property.is_required});
    if (property.is_listed) list.ordered = list.named.size();
  }
}

void ObjectRules::add_free(const Layout& layout, MemberList& list) {
  WorkLimit& work = values_.work;
  Conjunction deciding;
  std::ranges::copy_if(layout.all, std::back_inserter(deciding), [](const Schema* schema) {
    return schema->other_properties != nullptr || !schema->pattern_properties.empty();
  });
  const auto [entry, is_new] = classes_.try_emplace(deciding);
  if (is_new) entry->second = name_classes(deciding, values_.document, work);

  const auto is_demanding = [](const Schema* schema) { return schema->some_property.has_value(); };
  const bool has_last = std::ranges::any_of(layout.all, is_demanding);
  const ValueRole role = layout.punctuation != nullptr ? ValueRole::member_name : ValueRole::name;
  std::vector<Rule> members;
  std::vector<Rule> last_members;
  for (const NameClass& names : entry->second) {
    if (!names.matches_a_pattern && !layout.takes_any_name) continue;
    Conjunction name = layout.names;
    conjoin(name, free_names(layout, names), work);
    members.push_back(member(layout, values_.value(name, role), names.content));
    if (!has_last) continue;
    Conjunction content = names.content;
    for (const Schema* schema : layout.all) {
      if (!schema->some_property) continue;
      conjoin(name, schema->some_property->name, work);
      conjoin(content, schema->some_property->value, work);
    }
    last_members.push_back(member(layout, values_.value(name, role), content));
  }
  if (!members.empty()) list.free = values_.builder.choice(members);
  if (has_last) list.last = values_.builder.choice(last_members);
}

bool ObjectRules::add_counts(const Layout& layout, MemberList& list) {
  const Schema::Count count = common_count(layout.all, &Schema::property_count);
  const auto required = static_cast<uint32_t>(std::ranges::count_if(list.named, &GrammarBuilder::Member::is_required));
  if (std::max(required, count.min) > count.max) return false;
  list.min = count.min - std::min(count.min, required);
  if (count.max != Grammar::kUnbounded && (list.free || count.max < list.named.size())) list.max = count.max - required;

  const auto report = [&](const char* keyword, auto is_at_fault) {
    for (const Schema* schema : layout.all) {
      if (is_at_fault(schema->property_count)) values_.document.report(keyword, *schema);
    }
  };
  const auto is_too_large = [&] {
    return list.counts_to_track() > 2 && list.counts_to_track() * list.named.size() > kMaxCountedMembers;
  };
  if (list.max != Grammar::kUnbounded && is_too_large()) {
    report("maxProperties", [](Schema::Count own) { return own.max != Grammar::kUnbounded; });
    list.max = Grammar::kUnbounded;
  }
  if (is_too_large() || (list.free && count.min > list.named.size() + 1)) {
    report("minProperties", [&](Schema::Count own) { return own.min > required + 1; });
    list.min = 1;
  }
  return true;
}

const Schema* ObjectRules::free_names(const Layout& layout, const NameClass& names) {
  WorkLimit& work = values_.work;
  std::vector<std::string_view> taken;
  for (const NamedProperty& property : layout.properties) {
    if (!names.names || accepts(*names.names, property.name, work)) taken.push_back(property.name);
  }
  if (!names.names && taken.empty()) return nullptr;
  work.spend(2 * taken.size());
  std::ranges::sort(taken);
  const Schema*& known = free_names_[{names.names.get(), taken}];
  if (known != nullptr) return known;
  Schema& schema = values_.document.add(layout.all.front()->place, work);
  schema.constrains = true;
  if (!taken.empty()) {
    schema.patterns.push_back(
        {"additionalProperties", std::make_shared<const StringAutomaton>(strings_other_than(taken, work))});
  }
  if (names.names) schema.patterns.push_back({"patternProperties", names.names});
  return known = &schema;
}

ObjectRules::Rule ObjectRules::member(const Layout& layout, Rule name, const Conjunction& content) {
  if (const MemberRules* punctuation = layout.punctuation) {
    return values_.builder.sequence(
        {punctuation->before_name, name, values_.value(content, ValueRole::member), punctuation->after_value});
  }
  return values_.builder.sequence({name, values_.spelling.colon(), values_.value(content), values_.spelling.gap()});
}

}  // namespace lowbit

#include "text/grammar/schema/object_names.h"

#include <algorithm>
#include <map>

namespace lowbit {

std::vector<NamedProperty> named_properties(const Conjunction& all, WorkLimit& work) {
  std::vector<NamedProperty> properties;
  std::map<std::string_view, size_t> indices;
  const auto add = [&](std::string_view name, const Schema& schema) -> NamedProperty& {
    work.spend(4 + name.size() / 16);
    const auto [entry, is_new] = indices.try_emplace(name, properties.size());
    if (is_new) properties.push_back({name});
    if (!schema.is_derived) properties[entry->second].is_incidental = false;
    return properties[entry->second];
  };
  for (const Schema* schema : all) {
    for (const std::string_view name : schema->property_order) add(name, *schema).is_listed = true;
  }
  for (const Schema* schema : all) {
    for (const std::string_view name : schema->required) add(name, *schema).is_required = true;
    if (!schema->is_derived) continue;
    for (const auto& [name, value] : schema->properties) add(name, *schema);
  }
  return properties;
}

bool invites_any_name(const Conjunction& all) {
  const auto lists = [](const Schema* schema) {
    return schema->lists_properties || !schema->pattern_properties.empty();
  };
  return std::ranges::none_of(all, lists) ||
         std::ranges::any_of(all, [](const Schema* schema) { return schema->other_properties != nullptr; });
}

bool invites_name(const Conjunction& all, std::string_view name, WorkLimit& work) {
  const auto covers_name = [&](const Schema* schema) {
    return !schema->is_derived && !schema->property(name, Leaning::wide, work).empty();
  };
  return invites_any_name(all) || std::ranges::any_of(all, covers_name);
}

}  // namespace lowbit

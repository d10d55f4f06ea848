#pragma once

#include <string_view>
#include <vector>

#include "text/grammar/schema.h"

namespace lowbit {

/// Schemas that one value must all meet. Whatever their `all_of` adds is in the list too. Empty for any value.
using Conjunction = std::vector<const Schema*>;

/// Adds `schema`, unless it is null, and what it includes.
void conjoin(Conjunction& all, const Schema* schema, WorkLimit& work);

Conjunction conjunction_for_property(const Conjunction& all, std::string_view name, WorkLimit& work);
Conjunction conjunction_for_item(const Conjunction& all, size_t index, WorkLimit& work);

unsigned common_types(const Conjunction& all);
Schema::Count common_count(const Conjunction& all, Schema::Count Schema::* count);

/// By the keywords that are enforced, and with oneOf taken as anyOf.
bool satisfies(const Json& value, const Conjunction& all, WorkLimit& work);

/// Whether types, listed values or a required property prove that no value meets two of these.
bool are_disjoint(const std::vector<Conjunction>& options, WorkLimit& work);

}  // namespace lowbit

#pragma once

#include <string_view>
#include <vector>

#include "text/grammar/schema.h"

namespace lowbit {

/// Schemas that one value must all satisfy, including those in their `all_of`. An empty list accepts any value.
using Conjunction = std::vector<const Schema*>;

/// One of Schema::Type.
unsigned type_of(const Json& value);

/// Adds `schema`, unless it is null, and what it includes.
void conjoin(Conjunction& all, const Schema* schema, WorkLimit& work);

Conjunction conjunction_for_property(const Conjunction& all, std::string_view name, WorkLimit& work);
Conjunction conjunction_for_item(const Conjunction& all, size_t index, WorkLimit& work);

unsigned common_types(const Conjunction& all);
Schema::Count common_count(const Conjunction& all, Schema::Count Schema::* count);

/// Validates `value` against the keywords that are enforced, with oneOf treated as anyOf.
bool satisfies(const Json& value, const Conjunction& all, WorkLimit& work);

/// Whether types, listed values or a required property prove that no value satisfies two of the `options`.
bool are_disjoint(const std::vector<Conjunction>& options, WorkLimit& work);

}  // namespace lowbit

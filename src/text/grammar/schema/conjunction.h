#pragma once

#include <string_view>
#include <vector>

#include "text/grammar/schema/schema.h"

namespace lowbit {

/// Schemas that one value must all satisfy, including those in their `all_of`. An empty list accepts any value.
using Conjunction = std::vector<const Schema*>;

/// One of Schema::Type.
unsigned type_of(const Json& value);

/// Adds `schema`, unless it is null, and what it includes.
void conjoin(Conjunction& all, const Schema* schema, WorkLimit& work);

Conjunction conjunction_for_property(const Conjunction& all, std::string_view name, Leaning leaning, WorkLimit& work);
Conjunction conjunction_for_item(const Conjunction& all, size_t index, WorkLimit& work);

unsigned common_types(const Conjunction& all);
Schema::Count common_count(const Conjunction& all, Schema::Count Schema::* count);
NumberRange common_range(const Conjunction& all);
/// The first schema with an enum or const, or null.
const Schema* find_listing(const Conjunction& all);

/// Whether types, listed values or those of a required property prove that no value satisfies both.
bool are_plainly_disjoint(const Conjunction& a, const Conjunction& b, WorkLimit& work);

}  // namespace lowbit

#pragma once

#include "text/grammar/schema/value_rules.h"

namespace lowbit {

/// The arrays that meet a conjunction without choices, negations or listed values.
GrammarBuilder::Rule add_json_array(ValueRules& values, const Conjunction& all);

}  // namespace lowbit

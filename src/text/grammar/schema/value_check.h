#pragma once

#include "text/grammar/schema/conjunction.h"

namespace lowbit {

/// Validates `value` against the keywords that are enforced. A choice or negation that has been taken out of `all` does
/// not apply.
bool satisfies(const Json& value, const Conjunction& all, Leaning leaning, WorkLimit& work);

}  // namespace lowbit

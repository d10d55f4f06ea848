#pragma once

#include "text/grammar/conjunction.h"

namespace lowbit {

/// Validates `value` against the keywords that are enforced.
bool satisfies(const Json& value, const Conjunction& all, Leaning leaning, WorkLimit& work);

}  // namespace lowbit

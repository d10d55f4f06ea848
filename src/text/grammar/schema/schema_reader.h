#pragma once

#include "io/json.h"
#include "text/grammar/schema/schema.h"

namespace lowbit {

/// Reads every schema that is reachable from the root. A malformed schema is an Error that names the place.
SchemaDocument read_schema(const Json& root, WorkLimit& work);

}  // namespace lowbit

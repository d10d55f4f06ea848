#pragma once

#include <string>
#include <vector>

#include "io/json.h"
#include "text/grammar/grammar.h"

namespace lowbit {

struct SchemaRule {
  GrammarBuilder::Rule rule;
  /// Keywords that the rule ignores, such as "uniqueItems at #/properties/tags". If empty, every match is valid.
  std::vector<std::string> unenforced;
};

/// Adds a rule for one JSON value with no whitespace around it, as docs/server.md describes. A schema that is
/// malformed, too complex or unsatisfiable is an Error. Keeps no reference to the schema.
SchemaRule add_json_schema(GrammarBuilder& builder, const Json& schema);

}  // namespace lowbit

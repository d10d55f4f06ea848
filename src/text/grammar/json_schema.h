#pragma once

#include <string>
#include <vector>

#include "io/json.h"
#include "text/grammar/grammar.h"

namespace lowbit {

struct SchemaRule {
  GrammarBuilder::Rule rule;
  /// Such as "uniqueItems at #/properties/tags". If there is none, whatever the rule matches meets the schema.
  std::vector<std::string> unenforced;
};

/// One JSON value with no whitespace around it, as docs/server.md describes. A schema that is malformed, too complex
/// or met by no value is an Error. Keeps no reference to the schema.
SchemaRule add_json_schema(GrammarBuilder& builder, const Json& schema);

}  // namespace lowbit

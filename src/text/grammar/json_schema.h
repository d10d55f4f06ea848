#pragma once

#include <string>
#include <vector>

#include "io/json.h"
#include "text/grammar/grammar.h"
#include "text/grammar/notation.h"

namespace lowbit {

struct SchemaRule {
  GrammarBuilder::Rule rule;
  /// Keywords that the rule ignores, such as "uniqueItems at #/properties/tags". If empty, every match is valid.
  std::vector<std::string> unenforced;
};

struct SchemaOptions {
  Notation notation{};
  /// The value is a call's arguments: an object whose members may come in any order.
  bool is_arguments = false;
  /// If set, the arguments are written with these, and not in braces.
  const MemberRules* members = nullptr;
  /// Also generates the properties that a schema allows but neither lists nor asks for.
  bool admits_unlisted = false;
};

/// Adds a rule for one JSON value with no whitespace around it, as docs/reference/schemas.md describes. A schema that
/// is malformed, too complex or unsatisfiable is an Error. Keeps no reference to the schema.
SchemaRule add_json_schema(GrammarBuilder& builder, const Json& schema, const SchemaOptions& options = {});

}  // namespace lowbit

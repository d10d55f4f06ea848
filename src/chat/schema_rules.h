#pragma once

#include <span>
#include <string>
#include <vector>

#include "chat/dialect.h"
#include "chat/request.h"
#include "text/grammar/json_schema.h"

namespace lowbit {

/// Compiles the schemas of one request into a grammar, and collects the warnings about them. The builder must outlive
/// it.
class SchemaRules {
 public:
  using Rule = GrammarBuilder::Rule;

  SchemaRules(GrammarBuilder& builder, bool admits_unlisted) : builder_(builder), admits_unlisted_(admits_unlisted) {}

  /// For a reply's text. A schema that cannot be used is an Error.
  Rule add_value(const ReplySchema& schema);

  /// For the arguments of each tool. Unless it is strict, a schema that cannot be used is replaced with one for any
  /// object, with a warning: a client's other tools should still work.
  std::vector<Rule> add_arguments(std::span<ReplySchema> tools, const ArgumentSyntax& syntax);

  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  SchemaRule compile(const ReplySchema& schema, SchemaOptions options);
  Rule checked(const ReplySchema& schema, const SchemaRule& compiled);
  void warn(std::string warning);

  GrammarBuilder& builder_;
  const bool admits_unlisted_;
  std::vector<std::string> warnings_;
};

}  // namespace lowbit

#include "chat/schema_rules.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "chat/calls/pattern.h"
#include "io/printable.h"
#include "text/grammar/property_types.h"

namespace lowbit {
namespace {

MemberRules member_rules(GrammarBuilder& builder, const MemberSyntax& syntax) {
  const auto padded = [&](std::string_view pattern) {
    return builder.sequence({add_pattern(builder, pattern), builder.literal(syntax.padding)});
  };
  return {.before_name = add_pattern(builder, syntax.before_name),
          .before_string = padded(syntax.after_name),
          .before_other = padded(syntax.after_name_of_other.empty() ? syntax.after_name : syntax.after_name_of_other),
          .after_value = builder.literal(std::string(syntax.padding).append(syntax.value_end)),
          .separator = add_pattern(builder, syntax.separator),
          .string_end = syntax.value_end};
}

}  // namespace

SchemaRules::Rule SchemaRules::add_value(const ReplySchema& schema) {
  return checked(schema, compile(schema, {}));
}

std::vector<SchemaRules::Rule> SchemaRules::add_arguments(std::span<ReplySchema> tools, const ArgumentSyntax& syntax) {
  std::optional<MemberRules> members;
  if (syntax.members != nullptr) members = member_rules(builder_, *syntax.members);
  const SchemaOptions options{
      .notation = syntax.notation, .is_arguments = true, .members = members ? &*members : nullptr};
  // This comes first, since a schema may fail by using up the work that the request is allowed.
  const Json any_object = {{"type", "object"}};
  const Rule any_arguments = add_json_schema(builder_, any_object, options).rule;

  std::vector<Rule> rules;
  for (ReplySchema& tool : tools) {
    try {
      rules.push_back(tool.json == any_object ? any_arguments : checked(tool, compile(tool, options)));
    } catch (const Error& error) {
      if (tool.is_strict) throw;
      warn(fmt::format("{}; its arguments may be any object", error.what()));
      tool.json = any_object;
      rules.push_back(any_arguments);
    }
  }
  return rules;
}

SchemaRule SchemaRules::compile(const ReplySchema& schema, SchemaOptions options) {
  options.admits_unlisted = admits_unlisted_;
  try {
    SchemaRule compiled = add_json_schema(builder_, schema.json, options);
    if (options.members == nullptr) return compiled;
    const PropertyTypes types(schema.json);
    if (options.members->string_end.empty()) return compiled;
    for (const std::string& name : types.names_typed_by_branch()) {
      compiled.unenforced.push_back(fmt::format("the type of '{}', which differs between branches", printable(name)));
    }
    return compiled;
  } catch (const Error& error) {
    fail_on(ErrorCode::out_of_range, schema.name, "'{}' is no usable schema: {}", schema.name, error.what());
  }
}

SchemaRules::Rule SchemaRules::checked(const ReplySchema& schema, const SchemaRule& compiled) {
  if (compiled.unenforced.empty()) return compiled.rule;
  std::string complaint =
      fmt::format("'{}' has what cannot be enforced: {}", schema.name, fmt::join(compiled.unenforced, ", "));
  if (schema.is_strict)
    fail_on(ErrorCode::unsupported, schema.name, "{}; remove that, or turn 'strict' off", complaint);
  warn(std::move(complaint));
  return compiled.rule;
}

/// A tool's schema is compiled once for each notation.
void SchemaRules::warn(std::string warning) {
  if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(std::move(warning));
}

}  // namespace lowbit

#include "server/schema_fields.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/grammar/json_schema.h"

namespace lowbit {

GrammarBuilder grammar_builder_for(GenerationRequest& request) {
  GrammarBuilder builder;
  builder.work().watch_memory([&request](size_t bytes) { request.grammar_memory.resize(bytes); });
  return builder;
}

GrammarBuilder::Rule read_schema(const Field& schema, bool is_strict, GrammarBuilder& builder,
                                 GenerationRequest& request) {
  const SchemaRule read = [&] {
    try {
      return add_json_schema(builder, schema.json());
    } catch (const Error& error) {
      schema.refuse(fmt::format("is no usable schema: {}", error.what()));
    }
  }();
  if (!read.unenforced.empty()) {
    const std::string complaint = fmt::format("has what cannot be enforced: {}", fmt::join(read.unenforced, ", "));
    if (is_strict) schema.refuse_unsupported(complaint + "; remove that, or turn 'strict' off");
    request.memory.grow(2 * complaint.size());
    request.warnings.push_back(fmt::format("'{}' {}", schema.name(), complaint));
  }
  return read.rule;
}

std::optional<GrammarBuilder::Rule> read_response_format(const Field& body, GrammarBuilder& builder,
                                                         GenerationRequest& request) {
  const Field format = body["response_format"];
  const std::string type = format ? *format["type"].required().text() : "text";
  if (type == "text") return std::nullopt;
  if (type != "json_object" && type != "json_schema") format["type"].refuse("must be text, json_object or json_schema");
  // llama.cpp's clients put the schema one level up.
  const Field holder = format["schema"] ? format : format["json_schema"];
  if (type == "json_object" && !holder["schema"]) return add_json_schema(builder, {{"type", "object"}}).rule;
  const bool is_strict = holder["strict"].or_else(format["strict"]).boolean().value_or(false);
  return read_schema(holder["schema"].required(), is_strict, builder, request);
}

}  // namespace lowbit

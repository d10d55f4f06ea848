#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/errors.h"
#include "text/grammar/json_schema.h"
#include "unit/text/grammar/walks.h"

namespace lowbit {

using Texts = std::vector<std::string>;

inline TokenConstraint enforcing(std::string_view schema, const SchemaOptions& options = {}) {
  GrammarBuilder builder;
  const SchemaRule result = add_json_schema(builder, parse_json(schema, "the schema"), options);
  EXPECT_THAT(result.unenforced, testing::IsEmpty()) << schema.substr(0, 200);
  return constraint_of(builder, result.rule);
}

inline Texts unenforced_in(std::string_view schema) {
  GrammarBuilder builder;
  return add_json_schema(builder, parse_json(schema, "the schema")).unenforced;
}

inline std::string refusal_of(std::string_view schema) {
  return error_of([&] { unenforced_in(schema); });
}

inline void expect_language(std::string_view schema, const Texts& accepted, const Texts& refused,
                            const SchemaOptions& options = {}) {
  const TokenConstraint constraint = enforcing(schema, options);
  for (const std::string& text : accepted) EXPECT_TRUE(matches(constraint, text)) << text << " under " << schema;
  for (const std::string& text : refused) EXPECT_FALSE(matches(constraint, text)) << text << " under " << schema;
}

/// `pattern` for each n below `count`, with {0} as n and {1} as n + 1.
inline std::string numbered_list(std::string_view pattern, int count) {
  std::string list;
  for (int n = 0; n < count; ++n) list += (n > 0 ? "," : "") + fmt::format(fmt::runtime(pattern), n, n + 1);
  return list;
}

}  // namespace lowbit

#pragma once

#include <deque>
#include <map>
#include <string_view>
#include <utility>

#include "text/grammar/json_schema.h"
#include "text/grammar/schema/conjunction.h"
#include "text/grammar/schema/spelling.h"

namespace lowbit {

/// What a value is in its text, which decides how it is spelled.
enum class ValueRole {
  value,
  arguments,    ///< The outermost object of a call.
  member,       ///< A value under MemberRules, with what comes between it and its name.
  name,         ///< A name that no schema lists.
  member_name,  ///< The same under MemberRules.
};

/// The rules for the values of one schema, by conjunction, and what is needed to define them. They wait in a queue, so
/// that neither depth nor recursion in the schema uses the stack.
struct ValueRules {
  using Rule = GrammarBuilder::Rule;
  using Use = std::pair<Conjunction, ValueRole>;

  /// The rule may not be defined yet.
  Rule value(const Conjunction& all, ValueRole role = ValueRole::value) {
    work.spend(4 * all.size());
    const auto [entry, is_new] = declared.try_emplace({all, role});
    if (is_new) undefined.emplace_back(entry->first, entry->second = builder.declare());
    return entry->second;
  }

  Rule text(std::string_view bytes) { return builder.ordinary_literal(bytes); }

  GrammarBuilder& builder;
  WorkLimit& work;
  const SchemaOptions& options;
  SchemaDocument document;
  Spelling spelling{builder, options.notation};
  Rule nothing = builder.choice({});
  std::map<Use, Rule> declared{};
  std::deque<std::pair<Use, Rule>> undefined{};
};

}  // namespace lowbit

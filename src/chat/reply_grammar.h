#pragma once

#include <map>
#include <optional>
#include <vector>

#include "chat/reply_layout.h"
#include "text/grammar/grammar.h"

namespace lowbit {

/// What a reply's text and calls must be.
struct ReplyRules {
  /// Any text when unset.
  std::optional<GrammarBuilder::Rule> text{};
  /// For each syntax among the layout's forms, the arguments of each of its tools.
  std::map<const ArgumentSyntax*, std::vector<GrammarBuilder::Rule>> arguments{};
  bool must_call = false;
  /// Whether reasoning may come before a text or call that is demanded. Before free text it always may.
  bool is_known_to_think = false;
};

/// Adds the rule for the replies in which every call that ReplyParser finds is whole and meets its tool's schema.
GrammarBuilder::Rule add_reply(GrammarBuilder& builder, const ReplyLayout& layout, const ReplyRules& rules);

}  // namespace lowbit

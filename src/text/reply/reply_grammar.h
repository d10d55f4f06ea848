#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/grammar/grammar.h"
#include "text/reply/reply_style.h"

namespace lowbit {

/// What a reply must be, after any thinking.
struct ReplyShape {
  struct Tool {
    std::string name;
    GrammarBuilder::Rule arguments;
  };

  std::optional<GrammarBuilder::Rule> content{};  ///< Any text when unset.
  std::vector<Tool> tools{};                      ///< Must be empty unless the ReplyStyle has `calls`.
  bool must_call = false;
  bool may_call_several = true;
};

/// Adds the rule for replies that ReplyParser will split into `shape`, which must have content or tools.
GrammarBuilder::Rule add_reply(GrammarBuilder& builder, const ReplyShape& shape, const ReplyStyle& style,
                               Thinking thinking);

}  // namespace lowbit

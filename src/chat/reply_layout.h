#pragma once

#include <string>
#include <vector>

#include "chat/dialect.h"
#include "text/grammar/property_types.h"

namespace lowbit {

/// The state of the reasoning at the end of a prompt.
enum class Thinking { may_begin, has_begun, is_over };

/// What the replies to one request may hold. The grammar and the parser both follow it.
struct ReplyLayout {
  ReplyFrame frame{};
  Thinking thinking = Thinking::may_begin;
  /// Whether the reply goes on from the text of a message.
  bool continues_text = false;
  /// Whether its text is a value of a schema. Markers inside that are text.
  bool text_is_value = false;

  /// These three are empty if no tool may be called.
  std::vector<CallForm> forms{};
  std::vector<std::string> tools{};
  /// By tool, if a form writes arguments as members.
  std::vector<PropertyTypes> types{};
  bool may_call_several = true;
};

}  // namespace lowbit

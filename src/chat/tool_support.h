#pragma once

#include "chat/dialect.h"
#include "text/chat_template.h"

namespace lowbit {

/// What a model's chat template can do with tools. It is found by rendering sample conversations.
struct ToolSupport {
  static ToolSupport of(const ChatTemplate& chat_template, const Tokenizer& tokenizer);

  const Dialect* dialect = &fallback_dialect();
  /// Whether the dialect is the model's own.
  bool is_native = false;
  bool shows_calls = false;
  bool shows_results = false;

  // These count only if it shows calls.
  bool needs_string_arguments = false;
  bool takes_any_id = true;
  bool takes_several_calls = true;
  bool shows_text_beside_calls = true;
};

}  // namespace lowbit

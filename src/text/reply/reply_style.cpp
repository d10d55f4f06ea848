#include "text/reply/reply_style.h"

#include <algorithm>

#include "text/chat_template.h"

namespace lowbit {
namespace {

struct KnownThinking {
  std::string_view sign;  ///< In the template.
  ThinkingMarkers markers;
};

constexpr KnownThinking kKnownThinking[] = {
    {"think>", {}},
    {"[THINK]", {"[THINK]", "[/THINK]"}},
    {"[unused9]", {"[unused16]", "[unused17]"}},  // openPangu
};

struct KnownCalls {
  std::string_view sign;  ///< In the template.
  CallSyntax syntax;
};

constexpr KnownCalls kKnownCalls[] = {
    {"<tool_call>", {.opener = "<tool_call>", .closer = "</tool_call>"}},  // Qwen, SmolLM3, Hermes
    {"[TOOL_CALLS]", {.opener = "[TOOL_CALLS]", .closer = "", .is_list = true}},
    {R"("parameters": dictionary)",  // Llama 3
     {.opener = "<|python_tag|>", .closer = "", .arguments_key = "parameters", .is_bare = true}},
};

/// Templates with these use the same openers, before something other than that JSON object.
constexpr std::string_view kOtherCallSigns[] = {"<function=", "<arg_key>", "[ARGS]"};

}  // namespace

ReplyStyle ReplyStyle::of(const ChatTemplate& chat_template, const Tokenizer& tokenizer) {
  const auto is_mentioned = [&](std::string_view sign) { return chat_template.mentions(sign); };
  ReplyStyle style;
  const auto* thinks = std::ranges::find_if(kKnownThinking, is_mentioned, &KnownThinking::sign);
  if (thinks != std::end(kKnownThinking)) style.thinking = thinks->markers;
  style.is_known_to_think = thinks != std::end(kKnownThinking) || tokenizer.find(style.thinking.opener);

  if (!chat_template.can_show_tools() || std::ranges::any_of(kOtherCallSigns, is_mentioned)) return style;
  const auto* known = std::ranges::find_if(kKnownCalls, is_mentioned, &KnownCalls::sign);
  if (known != std::end(kKnownCalls)) style.calls = &known->syntax;
  return style;
}

Thinking ReplyStyle::thinking_after(std::string_view prompt) const {
  prompt = prompt.substr(0, prompt.find_last_not_of(kWhitespace) + 1);
  if (prompt.ends_with(thinking.opener)) return Thinking::has_begun;
  return prompt.ends_with(thinking.closer) ? Thinking::is_over : Thinking::may_begin;
}

}  // namespace lowbit

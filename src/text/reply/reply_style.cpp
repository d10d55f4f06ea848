#include "text/reply/reply_style.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/chat_template.h"
#include "text/reply/tool_calls.h"

namespace lowbit {
namespace {

struct KnownThinking {
  std::string_view sign;  ///< Text in the template that identifies this style.
  ThinkingMarkers markers;
};

constexpr KnownThinking kKnownThinking[] = {
    {"think>", {}},
    {"[THINK]", {"[THINK]", "[/THINK]"}},
    {"[unused9]", {"[unused16]", "[unused17]"}},  // openPangu
};

struct KnownCalls {
  std::string_view sign;  ///< Text in the template that identifies this syntax.
  CallSyntax syntax;
};

constexpr KnownCalls kKnownCalls[] = {
    {"<tool_call>", {.opener = "<tool_call>", .closer = "</tool_call>"}},  // Qwen, SmolLM3, Hermes
    {"[TOOL_CALLS]", {.opener = "[TOOL_CALLS]", .closer = "", .is_list = true}},
    {R"("parameters": dictionary)",  // Llama 3
     {.opener = "<|python_tag|>", .closer = "", .arguments_key = "parameters", .is_bare = true}},
};

/// Other families put something other than CallSyntax's JSON after the same openers, so this renders a sample call to
/// check. Some templates render no call, and only describe the format.
bool writes_calls_otherwise(const ChatTemplate& chat_template, const CallSyntax& syntax) {
  const Json tools = parse_json(R"([{"type": "function", "function": {"name": "f", "description": "",
      "parameters": {"type": "object", "properties": {}}}}])",
                                "a sample");
  const Json messages = parse_json(R"([{"role": "user", "content": "A sample."}, {"role": "assistant", "content": "",
      "tool_calls": [{"id": "123456789", "type": "function", "function": {"name": "f", "arguments": {"x": 1}}}]}])",
                                   "a sample");
  std::string text;
  try {
    text = chat_template.apply(messages, {.add_generation_prompt = false, .tools = &tools}).text;
  } catch (const Error&) {
    return false;
  }
  const size_t opener = text.find(syntax.opener, text.rfind("A sample."));
  if (opener == std::string::npos) return false;
  std::vector<ToolCall> calls;
  extract_calls(text.substr(opener), syntax, {}, calls);
  return calls.empty();
}

const CallSyntax* call_syntax_of(const ChatTemplate& chat_template, const Tokenizer& tokenizer) {
  if (!chat_template.can_show_tools()) return nullptr;
  const CallSyntax* found = nullptr;
  for (const KnownCalls& known : kKnownCalls) {
    if (found == nullptr && chat_template.mentions(known.sign)) found = &known.syntax;
  }
  const CallSyntax& commonest = kKnownCalls[0].syntax;
  if (found == nullptr && tokenizer.find(commonest.opener)) found = &commonest;
  return found == nullptr || writes_calls_otherwise(chat_template, *found) ? nullptr : found;
}

}  // namespace

ReplyStyle ReplyStyle::of(const ChatTemplate& chat_template, const Tokenizer& tokenizer) {
  const auto is_mentioned = [&](std::string_view sign) { return chat_template.mentions(sign); };
  ReplyStyle style;
  const auto* thinks = std::ranges::find_if(kKnownThinking, is_mentioned, &KnownThinking::sign);
  if (thinks != std::end(kKnownThinking)) style.thinking = thinks->markers;
  style.is_known_to_think = thinks != std::end(kKnownThinking) || tokenizer.find(style.thinking.opener);
  style.calls = call_syntax_of(chat_template, tokenizer);
  return style;
}

Thinking ReplyStyle::thinking_after(std::string_view prompt) const {
  prompt = prompt.substr(0, prompt.find_last_not_of(kWhitespace) + 1);
  if (prompt.ends_with(thinking.opener)) return Thinking::has_begun;
  return prompt.ends_with(thinking.closer) ? Thinking::is_over : Thinking::may_begin;
}

}  // namespace lowbit

#include "engine/infill.h"

#include <span>

#include "text/tokenizer.h"

namespace lowbit {
namespace {

/// A prompt is the first marker, one text, the second marker, the other text, and the last marker if there is one.
struct InfillMarkers {
  std::string_view first;
  std::string_view second;
  std::string_view last;
  bool puts_later_text_first = false;
};

constexpr InfillMarkers kInfillMarkers[] = {
    {"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"},  // Qwen
    {"<fim_prefix>", "<fim_suffix>", "<fim_middle>"},        // StarCoder, Granite
    {"<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"},  // DeepSeek Coder
    {"▁<PRE>", "▁<SUF>", "▁<MID>"},                          // Code Llama
    {"[SUFFIX]", "[PREFIX]", "", true},                      // Codestral
};

constexpr std::string_view kInfillEnds[] = {"<|fim_pad|>", "<|file_sep|>", "<|repo_name|>", "<|endoftext|>",
                                            "<fim_pad>",   "<file_sep>",   "▁<EOT>"};

}  // namespace

std::optional<InfillPrompt> infill_prompt(const Tokenizer& tokenizer, std::string_view before, std::string_view after) {
  for (const InfillMarkers& markers : kInfillMarkers) {
    if (!tokenizer.find(markers.first) || !tokenizer.find(markers.second)) continue;
    InfillPrompt prompt;
    const auto add = [&](std::span<const Token> ids) { prompt.ids.insert(prompt.ids.end(), ids.begin(), ids.end()); };
    const auto add_marked = [&](std::string_view marker, std::string_view text) {
      if (const auto token = tokenizer.find(marker)) prompt.ids.push_back(*token);
      const TextRange whole[] = {{0, text.size()}};
      if (!text.empty()) add(tokenizer.encode(text, whole));
    };
    add(tokenizer.prefix());
    add_marked(markers.first, markers.puts_later_text_first ? after : before);
    add_marked(markers.second, markers.puts_later_text_first ? before : after);
    add_marked(markers.last, {});
    for (const std::string_view end : kInfillEnds) {
      if (const auto token = tokenizer.find(end)) prompt.stop_tokens.push_back(*token);
    }
    return prompt;
  }
  return std::nullopt;
}

}  // namespace lowbit

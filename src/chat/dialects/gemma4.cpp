#include "chat/dialects/dialects.h"

namespace lowbit {
namespace {

constexpr ArgumentSyntax kGemmaArguments{{.takes_python = true, .raw_quote = R"(<|"|>)"}};

}  // namespace

/// Gemma 4: call:f{city:<|"|>Oslo<|"|>,days:2}
Dialect gemma4_dialect() {
  return {.name = "gemma4",
          .signs = {"<|tool_call>"},
          .forms = {{.marker = "<|tool_call>",
                     .call = "call:$name$arguments<tool_call|>",
                     .separator = "~<|tool_call>",
                     .arguments = &kGemmaArguments}},
          .frame = {"<channel|>", "<|channel>thought", "<channel|>"}};
}

}  // namespace lowbit

#include <string_view>

#include "chat/dialects/dialects.h"

namespace lowbit {

/// Cohere's Command R7B and Command A.
Dialect command_a_dialect() {
  constexpr std::string_view kCall = R"({~"tool_call_id": "$id", "tool_name": "$name", "parameters": $arguments~})";
  return {.name = "command-a",
          .forms = {{"<|START_ACTION|>", "~[\n", kCall, "~,\n", "\n]~<|END_ACTION|>"}},
          .frame = {"<|START_THINKING|>",
                    "<|START_THINKING|>",
                    "<|END_THINKING|>",
                    {"<|START_RESPONSE|>", "<|END_RESPONSE|>", "<|START_TEXT|>", "<|END_TEXT|>"}}};
}

}  // namespace lowbit

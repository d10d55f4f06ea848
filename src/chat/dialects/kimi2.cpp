#include "chat/dialects/dialects.h"

namespace lowbit {

/// Kimi K2.
Dialect kimi2_dialect() {
  return {
      .name = "kimi2",
      .signs = {"<|tool_calls_section_begin|>"},
      .forms = {
          {.marker = "<|tool_calls_section_begin|>",
           .call = "~<|tool_call_begin|>~functions.$name:$id~<|tool_call_argument_begin|>~$arguments~<|tool_call_end|>",
           .closer = "~<|tool_calls_section_end|>"}}};
}

}  // namespace lowbit

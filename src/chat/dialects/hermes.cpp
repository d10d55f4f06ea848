#include "chat/dialects/dialects.h"

namespace lowbit {

/// Hermes, Qwen 2.5 and 3, Granite 4 and SmolLM3. A list in one pair of tags is taken too.
Dialect hermes_dialect() {
  return {.name = "hermes",
          .signs = {"<tool_call>"},
          .forms = {{.marker = "<tool_call>",
                     .opener = "\n",
                     .call = kJsonCall,
                     .separator = "\n</tool_call>\n<tool_call>\n",
                     .closer = "\n</tool_call>"},
                    {.marker = "<tool_call>",
                     .opener = "~[~",
                     .call = kJsonCall,
                     .separator = "~, ",
                     .closer = "~]~</tool_call>"}}};
}

}  // namespace lowbit

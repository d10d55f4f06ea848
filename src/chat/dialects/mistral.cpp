#include "chat/dialects/dialects.h"

namespace lowbit {

/// Ministral 3, Mistral Small 3.2 and Devstral write the first form, and Mistral 7B and Nemo the second.
Dialect mistral_dialect() {
  return {.name = "mistral",
          .signs = {"[TOOL_CALLS]"},
          .forms = {{.marker = "[TOOL_CALLS]",
                     .call = "$name$([CALL_ID]$id$)[ARGS]~$arguments",
                     .separator = "~[TOOL_CALLS]"},
                    {.marker = "[TOOL_CALLS]", .opener = "~[~", .call = kJsonCall, .separator = "~, ", .closer = "~]"}},
          .frame = {"[THINK]", "[THINK]", "[/THINK]"}};
}

}  // namespace lowbit

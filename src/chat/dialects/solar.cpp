#include "chat/dialects/dialects.h"

namespace lowbit {

/// Upstage's Solar Open.
Dialect solar_dialect() {
  return {
      .name = "solar",
      .forms = {{.marker = "<|tool_calls|>",
                 .call =
                     "<|tool_call:begin|>$id<|tool_call:name|>$name<|tool_call:args|>~$arguments<|tool_call:end|>"}},
      .frame = {"<|begin|>assistant", "<|think|>", "<|end|>", {"<|begin|>assistant", "<|content|>", "<|end|>"}}};
}

}  // namespace lowbit

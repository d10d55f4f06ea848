#include "chat/dialects/dialects.h"

namespace lowbit {

/// Granite 3, which ends its list with the turn.
Dialect granite3_dialect() {
  return {
      .name = "granite3",
      .signs = {"<|tool_call|>"},
      .forms = {{.marker = "<|tool_call|>", .opener = "~[~", .call = kJsonCall, .separator = "~, ", .closer = "~]"}}};
}

}  // namespace lowbit

#include "chat/dialects/dialects.h"

namespace lowbit {

/// MiniMax M1.
Dialect minimax1_dialect() {
  return {.name = "minimax1",
          .forms = {{.marker = "<tool_calls>",
                     .opener = "\n",
                     .call = kJsonCall,
                     .separator = "\n",
                     .closer = "\n</tool_calls>"}}};
}

}  // namespace lowbit

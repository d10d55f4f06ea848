#include <string_view>

#include "chat/dialects/dialects.h"

namespace lowbit {

/// GigaChat 3.1 writes the first form, and 3 the second.
Dialect gigachat_dialect() {
  constexpr std::string_view kTurn = "<|message_sep|>\n\nfunction call<|role_sep|>";
  return {
      .name = "gigachat",
      .forms = {{.marker = "<|function_call|>", .opener = "~", .call = kJsonCall, .separator = "<|function_call|>~"},
                {.marker = kTurn,
                 .opener = "\n",
                 .call = kJsonCall,
                 .separator = "<|message_sep|>\n\nfunction call<|role_sep|>\n"}}};
}

}  // namespace lowbit

#include <string_view>

#include "chat/dialects/dialects.h"

namespace lowbit {

/// Llama 3.1 to 3.3.
Dialect llama3_dialect() {
  constexpr std::string_view kCall = R"x({~$("type": "function", $)"name": "$name", "parameters": $arguments~})x";
  return {.name = "llama3",
          .signs = {R"("parameters": dictionary)"},
          .forms = {{.marker = "<|python_tag|>", .opener = "~", .call = kCall, .separator = "~; "},
                    {.call = kCall, .separator = "~; "}}};
}

}  // namespace lowbit

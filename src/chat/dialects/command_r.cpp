#include <string_view>

#include "chat/dialects/dialects.h"

namespace lowbit {

/// Cohere's Command R and R+.
Dialect command_r_dialect() {
  constexpr std::string_view kCall = R"({~"tool_name": "$name", "parameters": $arguments~})";
  return {.name = "command-r",
          .forms = {{"Action:\n```json", "\n[\n", kCall, "~,\n", "\n]~```"},
                    {"Action: ```json", "\n[\n", kCall, "~,\n", "\n]~```"}}};
}

}  // namespace lowbit

#include "chat/dialects/dialects.h"

namespace lowbit {
namespace {

constexpr MemberSyntax kMinimaxMembers{
    .before_name = "\n<parameter name=\"", .after_name = "\">", .value_end = "</parameter>"};
constexpr ArgumentSyntax kMinimaxArguments{{.takes_python = true}, &kMinimaxMembers};

}  // namespace

/// MiniMax M2.
Dialect minimax2_dialect() {
  return {.name = "minimax2",
          .forms = {{.marker = "<minimax:tool_call>",
                     .call = "\n<invoke name=\"$name\">$arguments\n</invoke>",
                     .closer = "\n</minimax:tool_call>",
                     .arguments = &kMinimaxArguments}}};
}

}  // namespace lowbit

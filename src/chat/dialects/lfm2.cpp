#include "chat/dialects/dialects.h"

namespace lowbit {
namespace {

constexpr MemberSyntax kLfmMembers{.after_name = "~=~", .separator = "~, "};
constexpr ArgumentSyntax kLfmArguments{{.takes_python = true}, &kLfmMembers};

}  // namespace

/// LFM2 and 2.5, which write a list of Python calls: [f(city='Oslo', exact=True)]
Dialect lfm2_dialect() {
  return {.name = "lfm2",
          .signs = {"<|tool_call_start|>", "List of tools: "},
          .forms = {{.marker = "<|tool_call_start|>",
                     .opener = "~[~",
                     .call = "$name(~$arguments~)",
                     .separator = "~, ",
                     .closer = "~]~<|tool_call_end|>",
                     .arguments = &kLfmArguments}}};
}

}  // namespace lowbit

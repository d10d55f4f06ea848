#include "chat/dialects/dialects.h"

namespace lowbit {
namespace {

constexpr MemberSyntax kIfmMembers{
    .before_name = "\n<ifm|arg_key>", .after_name = "</ifm|arg_key>\n<ifm|arg_value>", .value_end = "</ifm|arg_value>"};
constexpr ArgumentSyntax kIfmArguments{{.takes_python = true}, &kIfmMembers};

}  // namespace

/// IFM's K2.
Dialect ifm_dialect() {
  return {.name = "ifm",
          .forms = {{.marker = "<ifm|tool_calls>",
                     .call = "\n<ifm|tool_call>$name$arguments\n</ifm|tool_call>",
                     .closer = "\n</ifm|tool_calls>",
                     .arguments = &kIfmArguments}},
          .frame = {"ifm|think", "<ifm|think>", "</ifm|think>"}};
}

}  // namespace lowbit

#include "chat/dialects/dialects.h"

namespace lowbit {
namespace {

constexpr MemberSyntax kQwenMembers{
    .before_name = "\n<parameter=", .after_name = ">", .value_end = "</parameter>", .padding = "\n"};
constexpr ArgumentSyntax kQwenArguments{{.takes_python = true}, &kQwenMembers};

}  // namespace

/// Qwen3.5, Qwen3-Coder, Nemotron 3, LFM3 and Step 3.5.
Dialect qwen_xml_dialect() {
  return {.name = "qwen-xml",
          .signs = {"<parameter="},
          .forms = {{.marker = "<tool_call>",
                     .call = "\n<function=$name>$arguments\n</function>\n</tool_call>",
                     .separator = "\n<tool_call>",
                     .arguments = &kQwenArguments}}};
}

}  // namespace lowbit

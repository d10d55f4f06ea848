#include "chat/dialects/dialects.h"

namespace lowbit {
namespace {

constexpr MemberSyntax kGlmMembers{
    .before_name = "~<arg_key>", .after_name = "</arg_key>~<arg_value>", .value_end = "</arg_value>"};
constexpr ArgumentSyntax kGlmArguments{{.takes_python = true}, &kGlmMembers};

}  // namespace

/// GLM 4.5 and later, Ling, Laguna and Spark.
Dialect glm_dialect() {
  return {.name = "glm",
          .signs = {"<arg_key>"},
          .forms = {{.marker = "<tool_call>",
                     .call = "$name$arguments~</tool_call>",
                     .separator = "~<tool_call>",
                     .arguments = &kGlmArguments}}};
}

}  // namespace lowbit

#include "chat/dialects/dialects.h"

namespace lowbit {
namespace {

constexpr MemberSyntax kHunyuanMembers{.before_name = "\n<arg_key:opensource>",
                                       .after_name = "</arg_key:opensource>\n<arg_value:opensource>",
                                       .value_end = "</arg_value:opensource>"};
constexpr ArgumentSyntax kHunyuanArguments{{.takes_python = true}, &kHunyuanMembers};

}  // namespace

/// Tencent's Hy3.
Dialect hunyuan_dialect() {
  return {.name = "hunyuan",
          .forms = {{.marker = "<tool_calls:opensource>",
                     .call = "\n<tool_call:opensource>$name<tool_sep:opensource>$arguments\n</tool_call:opensource>",
                     .closer = "\n</tool_calls:opensource>",
                     .arguments = &kHunyuanArguments}},
          .frame = {":opensource", "<think:opensource>", "</think:opensource>"}};
}

}  // namespace lowbit

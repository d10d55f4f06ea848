#include "chat/dialects/dialects.h"

namespace lowbit {
namespace {

constexpr MemberSyntax kMinicpmMembers{.before_name = "~<param name=\"", .after_name = "\">", .value_end = "</param>"};
constexpr ArgumentSyntax kMinicpmArguments{{.takes_python = true}, &kMinicpmMembers};

}  // namespace

/// MiniCPM 5.
Dialect minicpm_dialect() {
  return {.name = "minicpm",
          .forms = {{.marker = "<function name=\"",
                     .call = "$name\">$arguments~</function>",
                     .separator = "\n<function name=\"",
                     .arguments = &kMinicpmArguments}}};
}

}  // namespace lowbit

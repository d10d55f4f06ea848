#include <string_view>

#include "chat/dialects/dialects.h"

namespace lowbit {
namespace {

constexpr MemberSyntax kDsmlMembers{.before_name = "\n<｜DSML｜parameter name=\"",
                                    .after_name = R"(" string="true">)",
                                    .after_name_of_other = R"(" string="false">)",
                                    .value_end = "</｜DSML｜parameter>"};
constexpr ArgumentSyntax kDsmlArguments{{}, &kDsmlMembers};

}  // namespace

/// DeepSeek V4 writes the first form, and V3.2 the second.
Dialect dsml_dialect() {
  const auto form = [](std::string_view marker, std::string_view closer) {
    return CallForm{.marker = marker,
                    .call = "\n<｜DSML｜invoke name=\"$name\">$arguments\n</｜DSML｜invoke>",
                    .closer = closer,
                    .arguments = &kDsmlArguments};
  };
  return {.name = "dsml",
          .forms = {form("<｜DSML｜tool_calls>", "\n</｜DSML｜tool_calls>"),
                    form("<｜DSML｜function_calls>", "\n</｜DSML｜function_calls>")}};
}

}  // namespace lowbit

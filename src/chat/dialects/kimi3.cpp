#include "chat/dialects/dialects.h"

namespace lowbit {
namespace {

constexpr MemberSyntax kKimiMembers{.before_name = R"(<|open|>argument key=")",
                                    .after_name = R"(" type="string"<|sep|>)",
                                    .after_name_of_other = R"(" type="$id"<|sep|>)",
                                    .value_end = "<|close|>argument<|sep|>"};
constexpr ArgumentSyntax kKimiArguments{{}, &kKimiMembers};

}  // namespace

/// Kimi K3.
Dialect kimi3_dialect() {
  return {.name = "kimi3",
          .forms = {{.marker = "<|open|>tools<|sep|>",
                     .call = R"(<|open|>call tool="$name" index="$id"<|sep|>$arguments<|close|>call<|sep|>)",
                     .closer = "<|close|>tools<|sep|>",
                     .arguments = &kKimiArguments}},
          .frame = {"<|open|>",
                    "<|open|>think<|sep|>",
                    "<|close|>think<|sep|>",
                    {"<|open|>response<|sep|>", "<|close|>response<|sep|>", "<|close|>message<|sep|>"}}};
}

}  // namespace lowbit

#include "chat/dialects/dialects.h"

namespace lowbit {
namespace {

constexpr MemberSyntax kSeedMembers{.before_name = "\n<parameter=", .after_name = ">", .value_end = "</parameter>"};
constexpr ArgumentSyntax kSeedArguments{{.takes_python = true}, &kSeedMembers};

}  // namespace

/// ByteDance's Seed-OSS.
Dialect seed_dialect() {
  return {.name = "seed",
          .forms = {{.marker = "<seed:tool_call>",
                     .call = "\n<function=$name>$arguments\n</function>\n</seed:tool_call>",
                     .separator = "\n<seed:tool_call>",
                     .arguments = &kSeedArguments}},
          .frame = {"seed:think", "<seed:think>", "</seed:think>"}};
}

}  // namespace lowbit

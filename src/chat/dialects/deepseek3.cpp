#include <string_view>

#include "chat/dialects/dialects.h"

namespace lowbit {

/// DeepSeek V3.1 writes the first form, and V3 and R1 the second.
Dialect deepseek3_dialect() {
  const auto form = [](std::string_view call) {
    return CallForm{"<｜tool▁calls▁begin｜>", "~<｜tool▁call▁begin｜>", call, "~<｜tool▁call▁begin｜>",
                    "~<｜tool▁calls▁end｜>"};
  };
  return {.name = "deepseek3",
          .forms = {form("$name<｜tool▁sep｜>~$arguments~<｜tool▁call▁end｜>"),
                    form("function<｜tool▁sep｜>$name\n```json\n$arguments\n```<｜tool▁call▁end｜>")}};
}

}  // namespace lowbit

#include "chat/dialects/dialects.h"

namespace lowbit {

/// Apertus, where a call is an object with the tool's name as its key.
Dialect apertus_dialect() {
  return {.name = "apertus",
          .forms = {{"<|tools_prefix|>", "~[~", R"({~"$name": $arguments~})", "~, ", "~]~<|tools_suffix|>"}},
          .frame = {"<|inner_prefix|>", "<|inner_prefix|>", "<|inner_suffix|>"}};
}

}  // namespace lowbit

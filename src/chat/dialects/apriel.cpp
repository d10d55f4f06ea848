#include "chat/dialects/dialects.h"

namespace lowbit {

/// ServiceNow's Apriel.
Dialect apriel_dialect() {
  return {.name = "apriel",
          .forms = {{"<tool_calls>", "~[~", kJsonCall, "~, ", "~]~</tool_calls>"}},
          .frame = {"[BEGIN FINAL RESPONSE]",
                    "Here are my reasoning steps:",
                    "[BEGIN FINAL RESPONSE]",
                    {"[END FINAL RESPONSE]"}}};
}

}  // namespace lowbit

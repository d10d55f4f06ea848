#include "chat/dialects/dialects.h"

namespace lowbit {

/// SmolLM2, which prefers the list among Hermes's two forms. Its template has no place for tools.
Dialect smollm2_dialect() {
  const Dialect hermes = hermes_dialect();
  return {.name = "smollm2", .forms = {hermes.forms[1], hermes.forms[0]}};
}

}  // namespace lowbit

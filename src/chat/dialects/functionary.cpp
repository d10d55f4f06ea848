#include "chat/dialects/dialects.h"

namespace lowbit {

/// Functionary 3.1.
Dialect functionary_dialect() {
  return {.name = "functionary",
          .forms = {{.marker = "<function=", .call = "$name>~$arguments~</function>", .separator = "~<function="}}};
}

}  // namespace lowbit

#include "chat/dialects/dialects.h"

namespace lowbit {

/// openPangu's reasoning. Its calls are not known.
Dialect pangu_dialect() {
  return {.name = "pangu", .frame = {"[unused9]", "[unused16]", "[unused17]"}};
}

}  // namespace lowbit

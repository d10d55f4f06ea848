#include "chat/dialects/dialects.h"

namespace lowbit {

/// Nemotron Nano 2.
Dialect nemotron2_dialect() {
  return {.name = "nemotron2", .forms = {{"<TOOLCALL>", "~[~", kJsonCall, "~, ", "~]~</TOOLCALL>"}}};
}

}  // namespace lowbit

#pragma once

#include <cstddef>

#include "base/token.h"

namespace lowbit {

/// One token fed to one sequence. Sequences are named by small integers and start empty.
struct Row {
  size_t sequence;
  size_t position;  ///< Must be the sequence's length so far.
  Token token;
  bool wants_logits;
  /// Whether a rewind may take it back, though it updates slots. Such rows end their sequence's, within one batch.
  bool is_draft = false;
};

}  // namespace lowbit

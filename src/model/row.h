#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/token.h"
#include "ops/rope.h"

namespace lowbit {

/// One token fed to one sequence. Sequences are named by small integers and start empty.
struct Row {
  size_t sequence;
  size_t position;  ///< Must be the sequence's length so far.
  Token token;
  bool wants_logits;
  /// Whether a rewind may take it back, though it updates slots. Draft rows come last in their sequence, and fit in one
  /// batch.
  bool is_draft = false;
  /// Whether it goes through the last layer even without logits, so that the context can keep its hidden state.
  bool wants_hidden_state = false;
  /// If not 0, the row also sees the later positions before this one, as in an encoder. The rows of such a span must be
  /// consecutive in one step.
  size_t visible_end = 0;
  uint8_t token_type = 0;  ///< BERT marks the second text of a pair with 1.
  /// If not null, [width]: takes the place of the token's embedding, as for a row of a picture.
  const float* vector = nullptr;
  /// For a RoPE with several axes. Without these, each is the position.
  std::optional<RopeCoordinates> coordinates{};

  bool reaches_final_norm() const { return wants_logits || wants_hidden_state; }
};

}  // namespace lowbit

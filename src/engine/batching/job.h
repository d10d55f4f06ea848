#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/token.h"
#include "model/adapter_mask.h"

namespace lowbit {

class Picture;
class Sampler;

/// Work that needs one sequence, such as generating a reply or scoring a text. It gives a Batcher one feed of tokens
/// after another, and takes their logits, which for an embedder are hidden states. All but `take` is called on the
/// batcher's thread.
class Job {
 public:
  /// Jobs share cached prefixes only if their scopes are equal. A job without one neither reads nor fills the cache.
  using Scope = std::optional<std::string>;

  struct Feed {
    /// From position 0, valid until the last of them is taken. What the sequence already holds is not computed again,
    /// unless its logits are wanted. No tokens end the job.
    std::span<const Token> tokens{};
    /// Logits are wanted from this position on.
    size_t first_logits = 0;
    /// Set for decode, where the feed is the last one and the token that this sampler has just drawn. Else it is
    /// prefill.
    const Sampler* sampler = nullptr;
    /// For decode: the most tokens that the sampler may still draw, which bounds a draft.
    size_t tokens_left = 0;
    /// No logits are wanted from this position on.
    size_t end_of_logits = SIZE_MAX;
    /// The tokens from this position on have type 1.
    size_t second_type_from = SIZE_MAX;
    /// For prefill: those whose rows are among the tokens.
    std::span<const std::shared_ptr<const Picture>> pictures{};

    bool is_decode() const { return sampler != nullptr; }
  };

  virtual ~Job() = default;

  virtual Scope cache_scope() const { return ""; }
  /// Cached prefixes are shared only among jobs with the same adapters.
  virtual AdapterMask adapters() const { return 0; }
  /// Asked before each step, and again before the step's logits are taken.
  virtual bool is_cancelled() const { return false; }
  /// Called at the start, and whenever the last feed has been computed.
  virtual Feed next_feed() = 0;
  /// For decode: up to `most` tokens that a grammar forces after the feed, which make a draft that is nearly sure.
  virtual std::vector<Token> forced_tokens(size_t /*most*/) { return {}; }
  /// Gets one wanted row. Threads may take different rows at once. Returns whether it generated a token.
  virtual bool take(size_t /*position*/, std::span<const float> /*logits*/, std::vector<float>& /*scratch*/) {
    return false;
  }
  /// Then gets all of the step's wanted rows together, [rows, vocabulary].
  virtual void take_rows(size_t /*first_position*/, std::span<const float> /*logits*/) {}
  /// The last call. `error` is null unless the job failed. `reused` counts the first feed's tokens that were cached.
  virtual void finish(const std::exception_ptr& /*error*/, size_t /*reused*/) {}
};

}  // namespace lowbit

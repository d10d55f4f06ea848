#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/batching/job.h"
#include "engine/sequence.h"

namespace lowbit {

struct PrefixLimits {
  /// Texts are forgotten while the whole KV cache holds more than this, but for the newest. 0 remembers none.
  size_t bytes = 2'000'000'000;
  size_t texts = 32;
};

/// Remembers some texts that a context's sequences held, so that a new sequence can start from the prefix that it
/// shares with one of those. Texts share their pages and snapshots up to where they part, so they form a tree in
/// memory. A text is found only in the scope that it was remembered in. The context must outlive it.
class PrefixCache {
 public:
  PrefixCache(Context& context, const PrefixLimits& limits) : context_(context), limits_(limits) {}

  bool remembers(const Job::Scope& scope) const { return scope && limits_.bytes != 0; }
  bool has_room() const { return context_.kv_bytes_held() <= limits_.bytes; }

  struct Match {
    size_t text = 0;
    size_t reusable = 0;  ///< The tokens that `open` would find.
    size_t shared = 0;    ///< The most that any text starts with. Past `reusable`, their state has not been kept.
  };
  Match best_match(const Job::Scope& scope, std::span<const Token> tokens) const;
  /// A sequence that holds the match's reusable tokens.
  std::unique_ptr<Sequence> open(const Match& match);
  void remember(const Job::Scope& scope, Sequence& sequence);
  /// Forgets the least recently used text. False if there is none.
  bool forget_oldest();

 private:
  struct Text {
    std::string scope;
    std::unique_ptr<Sequence> sequence;
    size_t worth = 0;
  };

  void make_newest(size_t index);
  void forget(size_t index);
  void keep_within_limits();

  Context& context_;
  const PrefixLimits limits_;
  std::vector<Text> texts_;  ///< The least recently used first.
  size_t last_forgotten_worth_ = 0;
};

}  // namespace lowbit

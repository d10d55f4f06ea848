#pragma once

#include <cstdint>

#include "engine/speculation/drafter.h"

namespace lowbit {

/// Finds an earlier passage that ends as the text does, and guesses what followed it. A token takes constant time, so
/// it scores a guess at every token, wanted or not, and always knows its chances.
class NgramDrafter : public Drafter {
 public:
  NgramDrafter();

  void begin(std::span<const Token> text) override;
  void push(Token token) override;
  std::vector<double> chances(size_t most) const override;
  std::vector<Token> draft(size_t count, const Sampler& sampler) override;

 private:
  /// The `length` tokens before `next` are the text's last.
  struct Match {
    size_t next = 0;
    size_t length = 0;
  };

  void extend(Token token);
  Match match_before(size_t next) const;

  std::vector<Token> text_;
  /// By the hash of an n-gram, the position after its latest occurrence. A collision only loses a match.
  std::vector<uint32_t> latest_;
  Match match_;
  std::vector<HitRate> hit_rates_;  ///< By class of match length.
};

}  // namespace lowbit

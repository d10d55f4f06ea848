#pragma once

#include <cstdint>

#include "engine/speculation/drafter.h"

namespace lowbit {

/// Prompt lookup: finds an earlier occurrence of the text's last tokens, and drafts what followed it. A lookup takes
/// constant time, so the acceptance rates are updated at every token, even when nothing is drafted.
class NgramDrafter : public Drafter {
 public:
  NgramDrafter();

  void begin(std::span<const Token> text) override;
  void push(Token token) override;
  std::vector<double> chances(size_t most) const override;
  std::vector<Token> draft(size_t count, const Sampler& sampler) override;

 private:
  /// The `length` tokens before position `next` equal the last `length` tokens of the text.
  struct Match {
    size_t next = 0;
    size_t length = 0;
  };

  void extend(Token token);
  Match match_before(size_t next) const;

  std::vector<Token> text_;
  /// Maps an n-gram's hash to the position after its latest occurrence. A collision only loses a match.
  std::vector<uint32_t> latest_;
  Match match_;
  std::vector<AcceptanceRate> acceptance_rates_;  ///< Indexed by class_of_match.
};

}  // namespace lowbit

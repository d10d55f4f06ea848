#pragma once

#include <bitset>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"
#include "text/tokenizer/description.h"

namespace lowbit {

/// Finds the tokens that are matched whole before BPE runs: the leftmost first, and there the longest.
class AddedTokens {
 public:
  struct Match {
    Token id;
    /// The token's own text, with the white space that it takes in.
    TextRange taken;
  };
  /// Says that this token, here, is to stay text.
  using Veto = std::function<bool(Token, TextRange)>;

  /// Takes the tokens that are looked for after normalization, or the others.
  AddedTokens(const TokenizerDescription& description, bool normalized);

  std::vector<Match> find_all(std::string_view text, const Veto& veto) const;

 private:
  struct Entry {
    std::string text;
    AddedToken token;
  };

  const Entry* longest_at(std::string_view text, size_t begin, const Veto& veto) const;

  /// Sorted by text.
  std::vector<Entry> entries_;
  std::bitset<256> first_bytes_;
};

}  // namespace lowbit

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

/// Finds the tokens that are matched whole before words are cut: the leftmost first, and there the longest.
class AddedTokens {
 public:
  struct Match {
    Token id;
    /// The token's own text, with any white space that lstrip or rstrip absorbs.
    TextRange taken;
  };
  /// Returns true if the token at this range must stay plain text.
  using Veto = std::function<bool(Token, TextRange)>;

  /// Matches only the added tokens whose `normalized` flag equals the argument.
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

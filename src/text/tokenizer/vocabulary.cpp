#include "text/tokenizer/vocabulary.h"

#include <utility>

#include "base/error.h"
#include "io/printable.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {

Token checked_token_id(uint64_t id, size_t limit) {
  if (id >= limit) fail("the tokenizer uses the id {}, but its ids end at {}; download the model again", id, limit);
  return static_cast<Token>(id);
}

Vocabulary::Vocabulary(StringList spellings, std::vector<TokenKind> kinds)
    : spellings_(std::move(spellings)), kinds_(std::move(kinds)) {
  if (size() == 0 || size() > kMaxTokens) {
    fail("the tokenizer has {} tokens, and lowbit takes 1 to {}; download the model again", size(), kMaxTokens);
  }
  if (bytes() > kMaxVocabularyBytes) fail("the tokens take more than the limit of {} bytes", kMaxVocabularyBytes);
  index_ = HashIndex(size());
  for (auto token = static_cast<uint32_t>(size()); token-- > 0;) {
    if (kinds_[token] == TokenKind::unused) continue;
    const std::string_view text = spellings_[token];
    if (text.size() > kMaxTokenBytes || find_invalid_utf8(text) != std::string_view::npos) {
      fail("token {} is not UTF-8 text of at most {} bytes; download the model again", token, kMaxTokenBytes);
    }
    index_.put(hash_of(text, {}), token, [&](uint32_t row) { return spellings_[row] == text; });
  }
}

bool Vocabulary::is_spelled(uint32_t token, std::string_view head, std::string_view tail) const {
  const std::string_view text = spellings_[token];
  return text.size() == head.size() + tail.size() && text.starts_with(head) && text.ends_with(tail);
}

std::optional<Token> Vocabulary::find(std::string_view head, std::string_view tail) const {
  const uint32_t token = index_.find(hash_of(head, tail), [&](uint32_t row) { return is_spelled(row, head, tail); });
  if (token == HashIndex::kNone) return std::nullopt;
  return static_cast<Token>(token);
}

size_t Vocabulary::longest_spelling() const {
  size_t longest = 0;
  for (size_t token = 0; token < size(); ++token) {
    if (kinds_[token] != TokenKind::unused) longest = std::max(longest, spellings_[token].size());
  }
  return longest;
}

std::optional<Token> Vocabulary::find_byte(char byte) const {
  return find(fmt::format("<0x{:02X}>", static_cast<unsigned>(static_cast<uint8_t>(byte))));
}

void Vocabulary::append_merge(std::string_view left, std::string_view right, std::vector<Merge>& merges) const {
  const auto left_bytes = static_cast<uint32_t>(left.size());
  // Tokens are mostly numbered in the order of their merges, and a good guess spares three cache misses.
  const uint32_t last = merges.empty() ? 0 : static_cast<uint32_t>(merges.back().merged);
  for (const uint32_t guess : {last, last + 1}) {
    if (guess < size() && kinds_[guess] == TokenKind::normal && is_spelled(guess, left, right)) {
      return merges.push_back({static_cast<Token>(guess), left_bytes});
    }
  }
  const auto merged = find(left, right);
  if (!merged) {
    fail("the tokenizer merges \"{}\" and \"{}\" into a token that it lacks; download the model again", printable(left),
         printable(right));
  }
  merges.push_back({*merged, left_bytes});
}

void Vocabulary::append_merge(std::string_view pair, std::vector<Merge>& merges) const {
  const size_t space = pair.find(' ', 1);
  if (space == std::string_view::npos) {
    fail("the tokenizer's merge \"{}\" is not a pair; download the model again", printable(pair));
  }
  append_merge(pair.substr(0, space), pair.substr(space + 1), merges);
}

}  // namespace lowbit

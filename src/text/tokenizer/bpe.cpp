#include "text/tokenizer/bpe.h"

#include <bit>
#include <functional>
#include <queue>
#include <span>
#include <utility>

#include "base/error.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

uint64_t hash_of(Merge merge) {
  return HashIndex::mix(static_cast<uint64_t>(merge.merged) << 32 | merge.left_bytes);
}

/// Maps a higher score to a lower rank. Adding zero makes -0 and +0 one score.
uint32_t rank_of(float score) {
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);
  return bits >> 31 != 0 ? bits : 0x7FFFFFFF - bits;
}

}  // namespace

/// A linked list of tokens with a queue of their pairs, so that a word of n characters takes n log n steps.
class Bpe::Word {
 public:
  Word(const Bpe& bpe, std::span<const Token> tokens) : bpe_(bpe) {
    symbols_.reserve(tokens.size());
    for (uint32_t at = 0; at < tokens.size(); ++at) symbols_.push_back({tokens[at], at - 1, at + 1});
    for (uint32_t at = 0; at < tokens.size(); ++at) offer(at);
  }

  void merge_into(std::vector<Token>& tokens) {
    while (!queue_.empty()) {
      const uint64_t best = queue_.top();
      queue_.pop();
      const auto at = static_cast<uint32_t>(best);
      // Skips stale entries: a pair stays in the queue after either of its sides has changed.
      if (symbols_[at].pairing && symbols_[at].pairing->rank == best >> 32) merge(at);
    }
    for (uint32_t at = 0; exists(at); at = symbols_[at].next) tokens.push_back(symbols_[at].token);
  }

 private:
  struct Symbol {
    Token token;
    uint32_t previous;
    uint32_t next;
    /// The merge with the next symbol, if there is one.
    std::optional<Pairing> pairing{};
  };

  /// The position before the first wraps round, and so is past the end too.
  bool exists(uint32_t at) const { return at < symbols_.size(); }

  void offer(uint32_t at) {
    Symbol& left = symbols_[at];
    left.pairing = exists(left.next) ? bpe_.pair(left.token, symbols_[left.next].token) : std::nullopt;
    if (left.pairing) queue_.push(uint64_t{left.pairing->rank} << 32 | at);
  }

  void merge(uint32_t at) {
    Symbol& left = symbols_[at];
    Symbol& right = symbols_[left.next];
    left.token = left.pairing->merged;
    left.next = right.next;
    right.pairing.reset();
    if (exists(left.next)) symbols_[left.next].previous = at;
    if (exists(left.previous)) offer(left.previous);
    offer(at);
  }

  const Bpe& bpe_;
  std::vector<Symbol> symbols_;
  /// Keys are rank << 32 | position, so of equal pairs the leftmost goes first.
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> queue_;
};

Bpe::Bpe(const Vocabulary& vocabulary, BpeModel model, std::optional<HashIndex> merge_index)
    : vocabulary_(vocabulary), model_(std::move(model)) {
  if (merge_index) {
    merge_index_ = std::move(*merge_index);
    return;
  }
  const std::vector<Merge>& merges = model_.merges;
  static_assert(kMaxMerges <= HashIndex::kMaxRows);
  if (merges.size() > kMaxMerges) {
    fail("the tokenizer has {} merges, and lowbit takes {}; use another model", merges.size(), kMaxMerges);
  }
  merge_index_ = HashIndex(merges.size());
  for (uint32_t rank = 0; rank < merges.size(); ++rank) {
    merge_index_.put(hash_of(merges[rank]), rank, [&](uint32_t row) { return merges[row] == merges[rank]; });
  }
}

void Bpe::encode(std::string_view word, std::vector<Token>& tokens) const {
  if (const auto whole = model_.ignore_merges ? find(word) : std::nullopt) return tokens.push_back(*whole);
  const size_t start = tokens.size();
  append_characters(word, tokens);
  if (tokens.size() - start < 2) return;
  Word symbols(*this, std::span(tokens).subspan(start));
  tokens.resize(start);
  symbols.merge_into(tokens);
}

std::optional<Token> Bpe::find(std::string_view head, std::string_view tail) const {
  const auto token = vocabulary_.find(head, tail);
  return token && *token < model_.end && vocabulary_.kind(*token) != TokenKind::special ? token : std::nullopt;
}

std::optional<Bpe::Pairing> Bpe::pair(Token left, Token right) const {
  const std::string_view head = vocabulary_.spelling(left);
  const auto merged = find(head, vocabulary_.spelling(right));
  if (!merged) return std::nullopt;
  if (!model_.scores.empty()) return Pairing{rank_of(model_.scores[static_cast<size_t>(*merged)]), *merged};
  const Merge merge{*merged, static_cast<uint32_t>(head.size())};
  const uint32_t rank = merge_index_.find(hash_of(merge), [&](uint32_t row) { return model_.merges[row] == merge; });
  if (rank == HashIndex::kNone) return std::nullopt;
  return Pairing{rank, *merged};
}

void Bpe::append_characters(std::string_view word, std::vector<Token>& tokens) const {
  // As in `tokenizers`, an unknown token is held until the next known character, so byte tokens may precede it.
  bool unknown_waits = false;
  const auto flush_unknown = [&] {
    if (std::exchange(unknown_waits, false)) tokens.push_back(*model_.unknown);
  };
  for (size_t at = 0; at < word.size();) {
    const std::string_view character = word.substr(at, character_at(word, at).size);
    at += character.size();
    if (const auto token = find(character)) {
      flush_unknown();
      tokens.push_back(*token);
    } else if (!append_bytes(character, tokens) && model_.unknown) {
      if (!model_.fuse_unknown) flush_unknown();
      unknown_waits = true;
    }
  }
  flush_unknown();
}

bool Bpe::append_bytes(std::string_view character, std::vector<Token>& tokens) const {
  if (!model_.byte_fallback) return false;
  const size_t start = tokens.size();
  for (const char byte : character) {
    const auto token = vocabulary_.find_byte(byte);
    if (!token) {
      tokens.resize(start);
      return false;
    }
    tokens.push_back(*token);
  }
  return true;
}

}  // namespace lowbit

#include "text/grammar/token_constraint.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "text/tokenizer.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {

TokenTrie::TokenTrie(const Tokenizer& tokenizer) : tokenizer_(&tokenizer) {
  std::vector<Token> ordinary;
  std::vector<Token> special;
  for (Token token = 0; token < static_cast<Token>(tokenizer.size()); ++token) {
    const size_t length = tokenizer.piece(token).size();
    if (length > 0) (tokenizer.is_special(token) ? special : ordinary).push_back(token);
    longest_piece_ = std::max(longest_piece_, length);
  }
  ordinary_ = arrange(std::move(ordinary));
  special_ = arrange(std::move(special));
}

std::vector<TokenTrie::Node> TokenTrie::arrange(std::vector<Token> tokens) const {
  std::sort(tokens.begin(), tokens.end(),
            [&](Token a, Token b) { return tokenizer_->piece(a) < tokenizer_->piece(b); });
  std::vector<Node> nodes;
  std::vector<size_t> path;
  const auto climb_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) nodes[path.back()].after = static_cast<uint32_t>(nodes.size());
  };
  for (const Token token : tokens) {
    const std::string_view piece = tokenizer_->piece(token);
    size_t shared = 0;
    while (shared < std::min(path.size(), piece.size() - 1) &&
           nodes[path[shared]].byte == static_cast<uint8_t>(piece[shared])) {
      ++shared;
    }
    climb_to(shared);
    for (size_t depth = shared; depth < piece.size(); ++depth) {
      path.push_back(nodes.size());
      nodes.push_back({static_cast<uint32_t>(depth), 0, -1, static_cast<uint8_t>(piece[depth])});
    }
    nodes.back().token = token;
  }
  climb_to(0);
  return nodes;
}

TokenConstraint::TokenConstraint(std::shared_ptr<const Grammar> grammar, std::shared_ptr<const TokenTrie> trie)
    : trie_(std::move(trie)), matcher_(std::move(grammar)), state_(matcher_.start()) {}

TokenConstraint::TokenConstraint(const TokenConstraint& other)
    : trie_(other.trie_), matcher_(other.matcher_.grammar()), state_(matcher_.adopt(other.matcher_, other.state_)) {}

TokenConstraint& TokenConstraint::operator=(const TokenConstraint& other) {
  if (this != &other) *this = TokenConstraint(other);
  return *this;
}

bool TokenConstraint::allows(Token token) {
  return state_after(token) != GrammarMatcher::kRefused;
}

void TokenConstraint::mask(std::span<float> logits) {
  std::vector<uint8_t> allowed(std::max(logits.size(), trie_->tokenizer_->size()));
  matcher_.renew_allowance();
  mark_allowed(trie_->ordinary_, false, allowed);
  mark_allowed(trie_->special_, true, allowed);
  for (size_t token = 0; token < logits.size(); ++token) {
    if (allowed[token] == 0) logits[token] = -std::numeric_limits<float>::infinity();
  }
}

void TokenConstraint::accept(Token token) {
  const GrammarMatcher::State next = state_after(token);
  if (next == GrammarMatcher::kRefused) fail("the grammar does not allow token {} here", token);
  state_ = next;
}

bool TokenConstraint::accept_text(std::string_view text) {
  const GrammarMatcher::State next = state_after(text, false);
  if (next != GrammarMatcher::kRefused) state_ = next;
  return next != GrammarMatcher::kRefused;
}

// The text is tokenized after the latest token's, since a tokenizer treats the start of a text in its own way.
std::vector<Token> TokenConstraint::forced_tokens(Token last, size_t most) {
  constexpr size_t kBytesPerToken = 8;
  matcher_.renew_allowance();
  std::string forced;
  GrammarMatcher::State state = state_;
  while (forced.size() < (most + 1) * kBytesPerToken) {
    const auto step = only_step(state);
    if (!step) break;
    forced += step->first;
    state = step->second;
  }
  if (forced.size() < 2) return {};
  const Tokenizer& tokenizer = *trie_->tokenizer_;
  std::string text = std::string(tokenizer.piece(last)) + forced;
  const size_t start = text.size() - forced.size();
  text.resize(std::min(text.size(), find_invalid_utf8(text)));
  if (text.size() <= start) return {};

  std::vector<Token> tokens = tokenizer.encode(text);
  auto first = tokens.end();
  size_t bytes = 0;
  while (first != tokens.begin() && start + bytes < text.size()) bytes += tokenizer.piece(*--first).size();
  if (start + bytes != text.size()) return {};
  tokens.erase(tokens.begin(), first);
  // The model would most likely join the last piece to what follows it, as in `":`.
  if (!matcher_.must_end(state)) tokens.pop_back();
  tokens.resize(std::min(tokens.size(), most));
  return tokens;
}

std::optional<std::pair<char, GrammarMatcher::State>> TokenConstraint::only_step(GrammarMatcher::State state) {
  if (matcher_.can_end(state)) return std::nullopt;
  std::optional<std::pair<char, GrammarMatcher::State>> only;
  for (unsigned byte = 0; byte < 256; ++byte) {
    const GrammarMatcher::State next = matcher_.step(state, static_cast<uint8_t>(byte), false);
    if (next == GrammarMatcher::kRefused) continue;
    if (only) return std::nullopt;
    only = {static_cast<char>(byte), next};
  }
  return only;
}

GrammarMatcher::State TokenConstraint::state_after(Token token) {
  const std::string_view piece = trie_->tokenizer_->piece(token);
  return piece.empty() ? GrammarMatcher::kRefused : state_after(piece, trie_->tokenizer_->is_special(token));
}

GrammarMatcher::State TokenConstraint::state_after(std::string_view text, bool special) {
  matcher_.renew_allowance();
  std::array states{state_, state_};
  for (const char byte : text) {
    if (matcher_.is_full()) {
      matcher_.forget(states);
      state_ = states[0];
    }
    states[1] = matcher_.step(states[1], static_cast<uint8_t>(byte), special);
  }
  return states[1];
}

void TokenConstraint::mark_allowed(std::span<const TokenTrie::Node> nodes, bool special, std::span<uint8_t> allowed) {
  std::vector<GrammarMatcher::State> path(trie_->longest_piece_ + 1, state_);
  for (size_t i = 0; i < nodes.size();) {
    const TokenTrie::Node& node = nodes[i];
    if (matcher_.is_full()) {
      matcher_.forget(std::span(path).first(node.depth + 1));
      state_ = path[0];
    }
    const GrammarMatcher::State next = matcher_.step(path[node.depth], node.byte, special);
    if (next == GrammarMatcher::kRefused) {
      i = node.after;
      continue;
    }
    if (node.token >= 0) allowed[node.token] = 1;
    path[node.depth + 1] = next;
    ++i;
  }
}

}  // namespace lowbit

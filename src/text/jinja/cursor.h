#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "text/jinja/lexer.h"
#include "text/jinja/text.h"

namespace lowbit::jinja {

/// The parsers' place in the lexemes. A `word` is a keyword or a symbol.
class Cursor {
 public:
  /// `line` is kept at the current line number, for the caller's error message.
  Cursor(std::vector<Lexeme> lexemes, int& line) : lexemes_(std::move(lexemes)), line_(line) { line_ = peek().line; }

  const Lexeme& peek(size_t ahead = 0) const { return lexemes_[std::min(position_ + ahead, lexemes_.size() - 1)]; }
  bool at(Lexeme::Type type) const { return peek().type == type; }
  bool at(std::string_view word, size_t ahead = 0) const {
    const Lexeme& lexeme = peek(ahead);
    return (lexeme.type == Lexeme::Type::name || lexeme.type == Lexeme::Type::symbol) && lexeme.text == word;
  }
  bool at_any(std::initializer_list<std::string_view> words, size_t ahead = 0) const {
    return std::any_of(words.begin(), words.end(), [&](std::string_view word) { return at(word, ahead); });
  }

  const Lexeme& next() {
    const Lexeme& lexeme = peek();
    ++position_;
    line_ = lexeme.line;
    return lexeme;
  }
  bool accept(std::string_view word) {
    if (!at(word)) return false;
    next();
    return true;
  }
  void expect(std::string_view word) {
    if (!accept(word)) reject(fmt::format("'{}'", word));
  }
  Text expect_name() {
    if (!at(Lexeme::Type::name)) reject("a name");
    return Text(next().text);
  }

  [[noreturn]] void reject(std::string_view expected) {
    const Lexeme& found = next();
    if (found.type == Lexeme::Type::end) fail("expected {}, found the end of the template", expected);
    fail("expected {}, found '{}'", expected, found.text);
  }

  /// One more level of nested blocks or brackets.
  RecursionGuard descend() { return {depth_, kMaxDepth}; }

 private:
  static constexpr int kMaxDepth = 100;

  std::vector<Lexeme> lexemes_;
  int& line_;
  size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace lowbit::jinja

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lowbit::jinja {

struct Lexeme {
  /// Tag delimiters are the symbols "{{", "}}", "{%" and "%}". Numbers have no underscores; strings are unescaped.
  enum class Type { data, name, symbol, string, integer, real, end };

  Type type;
  std::string text;
  int line;
};

/// Drops comments, and white space as trim_blocks, lstrip_blocks and the tags' signs say. The last lexeme is `end`.
/// `line` is kept at the current line number, for the caller's error message.
std::vector<Lexeme> lex(std::string_view source, int& line);

}  // namespace lowbit::jinja

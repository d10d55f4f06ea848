#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "base/error.h"
#include "text/jinja/characters.h"

namespace lowbit::jinja {
namespace {

constexpr size_t kMaxLexemes = 200'000;
constexpr size_t kMaxNameBytes = 256;

bool is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}

bool starts_name(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
}

/// Converts every line ending to LF, and drops a trailing one.
std::string normalize_newlines(std::string_view source) {
  std::string text;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) text += source[i] == '\r' ? '\n' : source[i];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

class Lexer {
 public:
  Lexer(std::string_view source, int& line) : source_(source), line_(line) {}

  std::vector<Lexeme> run() {
    while (at_ < source_.size()) {
      const size_t tag = find_tag();
      data_until(tag);
      if (tag == source_.size()) break;
      const char opener = source_[tag + 1];
      const size_t after_raw = match_tag(tag, "raw");
      move_to(after_opener(tag));
      if (opener == '#') {
        comment();
      } else if (after_raw != std::string_view::npos) {
        raw(after_raw);
      } else {
        code(opener == '{' ? "{{" : "{%", opener == '{' ? "}}" : "%}");
      }
    }
    emit(Lexeme::Type::end, "");
    return std::move(lexemes_);
  }

 private:
  char byte(size_t offset) const { return offset < source_.size() ? source_[offset] : '\0'; }
  bool has(size_t offset, std::string_view text) const { return source_.substr(offset).starts_with(text); }
  size_t after_sign(size_t offset) const { return byte(offset) == '-' || byte(offset) == '+' ? offset + 1 : offset; }
  size_t after_opener(size_t tag) const { return after_sign(tag + 2); }

  void move_to(size_t offset) {
    line_ += static_cast<int>(std::count(source_.begin() + at_, source_.begin() + offset, '\n'));
    at_ = offset;
  }

  void emit(Lexeme::Type type, std::string_view text) {
    if (lexemes_.size() == kMaxLexemes) fail("it has more than {} words and symbols", kMaxLexemes);
    lexemes_.push_back({type, std::string(text), line_});
  }

  void emit_until(Lexeme::Type type, size_t end) {
    emit(type, source_.substr(at_, end - at_));
    move_to(end);
  }

  size_t find_tag() const {
    for (size_t tag = source_.find('{', at_); tag != std::string_view::npos; tag = source_.find('{', tag + 1)) {
      if (has(tag, "{{") || has(tag, "{%") || has(tag, "{#")) return tag;
    }
    return source_.size();
  }

  /// If the tag is `{% keyword %}`, the offset of its closing sign or delimiter.
  size_t match_tag(size_t tag, std::string_view keyword) const {
    if (!has(tag, "{%")) return std::string_view::npos;
    const size_t word = skip_space(source_, after_opener(tag));
    if (!has(word, keyword)) return std::string_view::npos;
    const size_t closer = skip_space(source_, word + keyword.size());
    return has(after_sign(closer), "%}") ? closer : std::string_view::npos;
  }

  void data_until(size_t tag) {
    std::string_view text = source_.substr(at_, tag - at_);
    if (byte(tag + 2) == '-') {
      text = text.substr(0, size_without_trailing_space(text));
    } else if (tag < source_.size() && byte(tag + 1) != '{' && byte(tag + 2) != '+') {
      const size_t last_line = text.rfind('\n') + 1;
      const bool starts_line = last_line > 0 || at_ == 0 || source_[at_ - 1] == '\n';
      if (starts_line && skip_space(text, last_line) == text.size()) text = text.substr(0, last_line);
    }
    if (!text.empty()) emit(Lexeme::Type::data, text);
    move_to(tag);
  }

  /// Passes a closing delimiter with its sign, and the white space that goes with it.
  void close_tag(size_t closer, bool trims_newline) {
    const char sign = byte(closer);
    const size_t end = after_sign(closer) + 2;
    if (sign == '-') return move_to(skip_space(source_, end));
    move_to(trims_newline && sign != '+' && byte(end) == '\n' ? end + 1 : end);
  }

  void comment() {
    const size_t end = source_.find("#}", at_);
    if (end == std::string_view::npos) fail("a comment is not closed");
    close_tag(end > at_ && after_sign(end - 1) == end ? end - 1 : end, true);
  }

  void raw(size_t closer) {
    close_tag(closer, false);
    for (size_t tag = source_.find("{%", at_); tag != std::string_view::npos; tag = source_.find("{%", tag + 1)) {
      const size_t end = match_tag(tag, "endraw");
      if (end == std::string_view::npos) continue;
      data_until(tag);
      return close_tag(end, true);
    }
    fail("'raw' has no 'endraw'");
  }

  void code(std::string_view opener, std::string_view closer) {
    const bool is_block = opener == "{%";
    emit(Lexeme::Type::symbol, opener);
    open_brackets_ = 0;
    while (true) {
      move_to(skip_space(source_, at_));
      if (at_ == source_.size()) fail("'{}' has no '{}'", opener, closer);
      if (open_brackets_ <= 0 && has(after_sign(at_), closer) && (is_block || byte(at_) != '+')) break;
      word();
    }
    emit(Lexeme::Type::symbol, closer);
    close_tag(at_, is_block);
  }

  void word() {
    const char first = byte(at_);
    if (first == '\'' || first == '"') return string();
    if (is_digit(first)) return number();
    if (!starts_name(first)) return symbol();
    size_t end = at_;
    while (starts_name(byte(end)) || is_digit(byte(end))) ++end;
    if (end - at_ > kMaxNameBytes) fail("a name is longer than {} characters", kMaxNameBytes);
    emit_until(Lexeme::Type::name, end);
  }

  void symbol() {
    for (const std::string_view pair : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (has(at_, pair)) return emit_until(Lexeme::Type::symbol, at_ + 2);
    }
    const auto is_among = [&](std::string_view bytes) { return bytes.find(byte(at_)) != std::string_view::npos; };
    if (!is_among("+-*/%~<>=.,:|()[]{}")) {
      fail("unexpected character '{}'", to_utf8(character_at(source_, at_).code));
    }
    if (is_among("([{")) ++open_brackets_;
    if (is_among(")]}")) --open_brackets_;
    emit_until(Lexeme::Type::symbol, at_ + 1);
  }

  size_t after_digits(size_t offset) const {
    while (is_digit(byte(offset)) || (byte(offset) == '_' && is_digit(byte(offset + 1)))) ++offset;
    return offset;
  }

  void number() {
    const size_t whole = after_digits(at_);
    size_t end = whole;
    if (source_[at_ - 1] != '.') {  // In `rows.0.1`, both are indices.
      if (byte(end) == '.' && is_digit(byte(end + 1))) end = after_digits(end + 1);
      const bool has_exponent = (byte(end) == 'e' || byte(end) == 'E') && is_digit(byte(after_sign(end + 1)));
      if (has_exponent) end = after_digits(after_sign(end + 1));
    }
    emit_until(end == whole ? Lexeme::Type::integer : Lexeme::Type::real, end);
    std::erase(lexemes_.back().text, '_');
  }

  void string() {
    const char quote = byte(at_);
    std::string text;
    size_t offset = at_ + 1;
    while (byte(offset) != quote) {
      if (offset + 1 >= source_.size()) fail("a string is not closed");
      const char next = source_[offset++];
      text += next == '\\' ? escape(offset) : std::string(1, next);
    }
    emit(Lexeme::Type::string, text);
    move_to(offset + 1);
  }

  /// Reads what follows a backslash, as Python does.
  std::string escape(size_t& offset) const {
    const char letter = byte(offset);
    if (letter >= '0' && letter <= '7') return numeric_escape(offset, 8, 3);
    ++offset;
    if (const size_t index = std::string_view("ntrabfv\\'\"").find(letter); index != std::string_view::npos) {
      return {"\n\t\r\a\b\f\v\\'\""[index]};
    }
    if (letter == 'x') return numeric_escape(offset, 16, 2);
    if (letter == 'u') return numeric_escape(offset, 16, 4);
    if (letter == 'U') return numeric_escape(offset, 16, 8);
    if (letter == 'N') fail("the escape '\\N' is not supported");
    return letter == '\n' ? std::string() : std::string{'\\', letter};
  }

  std::string numeric_escape(size_t& offset, int base, size_t width) const {
    const std::string_view digits = source_.substr(offset, width);
    uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, base).ptr;
    const auto used = static_cast<size_t>(end - digits.data());
    if ((base == 16 && used != width) || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) {
      fail("the escape '{}' is not a character", digits);
    }
    offset += used;
    return to_utf8(code);
  }

  std::string_view source_;
  int& line_;
  size_t at_ = 0;
  int open_brackets_ = 0;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source, int& line) {
  const std::string normalized = normalize_newlines(source);
  return Lexer(normalized, line).run();
}

}  // namespace lowbit::jinja

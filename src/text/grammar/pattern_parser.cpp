#include "text/grammar/pattern_parser.h"

#include <charconv>
#include <utility>

namespace lowbit {
namespace {

constexpr size_t kMaxGroupDepth = 32;

class PatternParser {
 public:
  PatternParser(std::string_view pattern, Leaning leaning)
      : rest_(pattern), covers_python_(leaning == Leaning::wide), excluding_(covers_python_) {}

  PatternNode parse() {
    PatternNode whole = alternatives(0);
    if (!rest_.empty()) throw UnsupportedPattern();
    return whole;
  }

 private:
  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  void expect(std::string_view text) {
    if (!take(text)) throw UnsupportedPattern();
  }

  char32_t take_character() {
    if (rest_.empty()) throw UnsupportedPattern();
    const Character character = character_at(rest_, 0);
    rest_.remove_prefix(character.size);
    return character.code;
  }

  /// Parses a number of exactly `digits` digits, or of any length if that is 0.
  uint32_t take_number(int base, size_t digits) {
    const std::string_view text = digits > 0 ? rest_.substr(0, digits) : rest_;
    uint32_t value = 0;
    const auto result = std::from_chars(text.data(), text.data() + text.size(), value, base);
    const auto taken = static_cast<size_t>(result.ptr - text.data());
    if (result.ec != std::errc() || taken < digits) throw UnsupportedPattern();
    rest_.remove_prefix(taken);
    return value;
  }

  PatternNode alternatives(size_t depth) {
    if (depth > kMaxGroupDepth) throw UnsupportedPattern();
    PatternNode choice{PatternNode::Kind::choice};
    do {
      PatternNode sequence{PatternNode::Kind::sequence};
      while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') sequence.parts.push_back(quantified(atom(depth)));
      choice.parts.push_back(std::move(sequence));
    } while (take("|"));
    return choice;
  }

  PatternNode quantified(PatternNode part) {
    PatternNode repeat{.kind = PatternNode::Kind::repeat, .max = PatternNode::kEndless};
    if (take("+")) {
      repeat.min = 1;
    } else if (take("?")) {
      repeat.max = 1;
    } else if (take("{")) {
      repeat.min = repeat.max = take_number(10, 0);
      if (take(",")) repeat.max = rest_.starts_with('}') ? PatternNode::kEndless : take_number(10, 0);
      expect("}");
      if (repeat.min > repeat.max) throw UnsupportedPattern();
    } else if (!take("*")) {
      return part;
    }
    take("?");  // a lazy quantifier matches the same strings
    repeat.parts.push_back(std::move(part));
    return repeat;
  }

  PatternNode atom(size_t depth) {
    if (take("^")) return {PatternNode::Kind::text_start};
    if (take("$")) return text_end();
    if (take("(?=")) return lookahead(depth, false);
    if (take("(?!")) return lookahead(depth, true);
    if (take("(")) return group(depth);
    if (take("[")) return {PatternNode::Kind::characters, bracketed()};
    if (takes_python_extras() && take(".")) return {PatternNode::Kind::characters, complement({{'\n', '\n'}})};
    if (take(".")) return {PatternNode::Kind::characters, complement({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}})};
    if (std::string_view("*+?{").find(rest_[0]) != std::string_view::npos) throw UnsupportedPattern();
    return {PatternNode::Kind::characters, character_or_escape()};
  }

  bool takes_python_extras() const { return covers_python_ && excluding_; }

  /// In Python, "$" also matches before a line break at the end.
  PatternNode text_end() const {
    PatternNode end{PatternNode::Kind::text_end};
    if (!takes_python_extras()) return end;
    const PatternNode line_break{
        .kind = PatternNode::Kind::repeat, .parts = {{PatternNode::Kind::characters, {{'\n', '\n'}}}}, .max = 1};
    return {.kind = PatternNode::Kind::sequence, .parts = {line_break, end}};
  }

  PatternNode lookahead(size_t depth, bool is_negative) {
    PatternNode node{.kind = PatternNode::Kind::lookahead, .is_negative = is_negative};
    const bool outer = std::exchange(excluding_, excluding_ != is_negative);
    node.parts.push_back(alternatives(depth + 1));
    excluding_ = outer;
    expect(")");
    return node;
  }

  PatternNode group(size_t depth) {
    if (rest_.starts_with("?<=") || rest_.starts_with("?<!")) throw UnsupportedPattern();
    if (take("?<") || take("?P<")) {
      while (!take(">")) take_character();
    } else {
      take("?:");
    }
    PatternNode inner = alternatives(depth + 1);
    expect(")");
    return inner;
  }

  CharacterSet bracketed() {
    const auto only_character = [](const CharacterSet& set) {
      if (set.size() != 1 || set[0].first != set[0].last) throw UnsupportedPattern();
      return set[0].first;
    };
    const bool negated = take("^");
    // Dialects differ on "[]" and "[[:alpha:]]".
    if (rest_.starts_with(']')) throw UnsupportedPattern();
    const bool outer = std::exchange(excluding_, excluding_ != negated);
    std::vector<CodeRange> ranges;
    while (!take("]")) {
      if (rest_.starts_with("[:")) throw UnsupportedPattern();
      const CharacterSet item = character_or_escape();
      const bool is_class = item.size() > 1 || item[0].first != item[0].last;
      if (!is_class && !rest_.starts_with("-]") && take("-")) {
        ranges.push_back({item[0].first, only_character(character_or_escape())});
        if (ranges.back().first > ranges.back().last) throw UnsupportedPattern();
      } else {
        ranges.insert(ranges.end(), item.begin(), item.end());
      }
    }
    excluding_ = outer;
    const CharacterSet set = character_set(std::move(ranges));
    return negated ? complement(set) : set;
  }

  CharacterSet character_or_escape() {
    if (take("\\d")) return digits(takes_python_extras());
    if (take("\\D")) return complement(digits(covers_python_ && !excluding_));
    if (take("\\w")) return word(takes_python_extras());
    if (take("\\W")) return complement(word(covers_python_ && !excluding_));
    if (take("\\s")) return spaces(excluding_);
    if (take("\\S")) return complement(spaces(!excluding_));
    const char32_t code = take("\\") ? escaped_character() : take_character();
    return {{code, code}};
  }

  /// Python's \d and \w take characters beyond ASCII. With `unicode`, these sets have all from the first of those on.
  static CharacterSet digits(bool unicode) {
    CharacterSet set{{'0', '9'}};
    if (unicode) set.push_back({0x660, kLastCharacter});
    return set;
  }

  static CharacterSet word(bool unicode) {
    CharacterSet set{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    if (unicode) set.push_back({0xAA, kLastCharacter});
    return set;
  }

  /// The characters of \s. The disputed ones are spaces only in ECMAScript or only in Python, and are never generated
  /// for either \s or \S.
  static CharacterSet spaces(bool with_disputed) {
    std::vector<CodeRange> ranges{{'\t', '\r'}, {0x2000, 0x200A}};
    for (const char32_t code : std::u32string_view(U" \u00A0\u1680\u2028\u2029\u202F\u205F\u3000")) {
      ranges.push_back({code, code});
    }
    if (with_disputed) ranges.insert(ranges.end(), {{0x1C, 0x1F}, {0x85, 0x85}, {0xFEFF, 0xFEFF}});
    return character_set(std::move(ranges));
  }

  char32_t escaped_character() {
    const char32_t code = take_character();
    if (code == 'x' || code == 'u') {
      const char32_t value = take_number(16, code == 'x' ? 2 : 4);
      if (value >= 0xD800 && value <= 0xDFFF) throw UnsupportedPattern();
      return value;
    }
    if (const size_t at = std::u32string_view(U"tnvfr").find(code); at != std::u32string_view::npos) {
      return static_cast<char32_t>('\t' + at);
    }
    const bool is_letter = (code | 0x20) >= 'a' && (code | 0x20) <= 'z';
    if (is_letter || (code >= '0' && code <= '9')) throw UnsupportedPattern();
    return code;
  }

  std::string_view rest_;
  const bool covers_python_;
  bool excluding_;  // whether a match of what is being read rules a string out
};

}  // namespace

PatternNode parse_pattern(std::string_view pattern, Leaning leaning) {
  return PatternParser(pattern, leaning).parse();
}

}  // namespace lowbit

#include "text/grammar/pattern.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

namespace lowbit {
namespace {

constexpr size_t kMaxGroupDepth = 32;
constexpr size_t kMaxPatternBytes = 20'000;
constexpr uint32_t kEndlessRepeats = ~uint32_t{0};

struct UnsupportedPattern : std::exception {};

struct Expression {
  enum class Kind { characters, text_start, text_end, sequence, choice, repeat };

  Kind kind;
  CharacterSet characters{};
  std::vector<Expression> parts{};
  uint32_t min = 0;
  uint32_t max = 0;
};

/// What a string must match, or must not.
struct Condition {
  Expression expression;
  bool negated = false;
};

class PatternParser {
 public:
  explicit PatternParser(std::string_view pattern) : rest_(pattern) {}

  /// Each lookahead right after a leading "^" becomes a condition on the whole string. The rest comes last.
  std::vector<Condition> parse() {
    std::vector<Condition> conditions;
    const bool has_lookaheads = (rest_.starts_with("^(?=") || rest_.starts_with("^(?!")) && take("^");
    while (has_lookaheads && (rest_.starts_with("(?=") || rest_.starts_with("(?!"))) {
      const bool negated = rest_[2] == '!';
      rest_.remove_prefix(3);
      excluding_ = negated;
      conditions.push_back({from_start(alternatives(1)), negated});
      excluding_ = false;
      expect(")");
    }
    Expression rest = alternatives(0);
    if (!rest_.empty() || (has_lookaheads && rest.parts.size() > 1)) throw UnsupportedPattern();
    conditions.push_back({has_lookaheads ? from_start(std::move(rest)) : std::move(rest)});
    return conditions;
  }

 private:
  static Expression from_start(Expression expression) {
    return {.kind = Expression::Kind::sequence, .parts = {{Expression::Kind::text_start}, std::move(expression)}};
  }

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

  Expression alternatives(size_t depth) {
    if (depth > kMaxGroupDepth) throw UnsupportedPattern();
    Expression choice{Expression::Kind::choice};
    do {
      Expression sequence{Expression::Kind::sequence};
      while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') sequence.parts.push_back(quantified(atom(depth)));
      choice.parts.push_back(std::move(sequence));
    } while (take("|"));
    return choice;
  }

  Expression quantified(Expression part) {
    Expression repeat{.kind = Expression::Kind::repeat, .max = kEndlessRepeats};
    if (take("+")) {
      repeat.min = 1;
    } else if (take("?")) {
      repeat.max = 1;
    } else if (take("{")) {
      repeat.min = repeat.max = take_number(10, 0);
      if (take(",")) repeat.max = rest_.starts_with('}') ? kEndlessRepeats : take_number(10, 0);
      expect("}");
      if (repeat.min > repeat.max) throw UnsupportedPattern();
    } else if (!take("*")) {
      return part;
    }
    take("?");  // a lazy quantifier matches the same strings
    repeat.parts.push_back(std::move(part));
    return repeat;
  }

  Expression atom(size_t depth) {
    if (take("^")) return {Expression::Kind::text_start};
    if (take("$")) return {Expression::Kind::text_end};
    if (take("(")) return group(depth);
    if (take("[")) return {Expression::Kind::characters, bracketed()};
    if (take(".")) return {Expression::Kind::characters, complement({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}})};
    if (std::string_view("*+?{").find(rest_[0]) != std::string_view::npos) throw UnsupportedPattern();
    return {Expression::Kind::characters, character_or_escape()};
  }

  Expression group(size_t depth) {
    if (rest_.starts_with("?<=") || rest_.starts_with("?<!")) throw UnsupportedPattern();
    if (take("?<") || take("?P<")) {
      while (!take(">")) take_character();
    } else {
      take("?:");
    }
    Expression inner = alternatives(depth + 1);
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
    static const CharacterSet digits{{'0', '9'}};
    static const CharacterSet word{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    if (take("\\d")) return digits;
    if (take("\\D")) return complement(digits);
    if (take("\\w")) return word;
    if (take("\\W")) return complement(word);
    if (take("\\s")) return spaces(excluding_);
    if (take("\\S")) return complement(spaces(!excluding_));
    const char32_t code = take("\\") ? escaped_character() : take_character();
    return {{code, code}};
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
  bool excluding_ = false;  // whether what is being read is negated
};

/// Thompson's construction, then a pass that turns the anchors into structure.
class PatternCompiler {
 public:
  explicit PatternCompiler(WorkLimit& work) : work_(work) {}

  StringAutomaton compile(const Expression& pattern) {
    const Expression anything{.kind = Expression::Kind::repeat,
                              .parts = {{Expression::Kind::characters, complement({})}},
                              .max = kEndlessRepeats};
    return resolve_anchors(follow(follow(follow(add_state(), anything), pattern), anything));
  }

 private:
  /// `condition` is an expression of characters, an anchor, or null.
  struct Move {
    const Expression* condition;
    uint32_t target;
  };

  uint32_t add_state() {
    work_.spend(4);
    if (moves_.size() >= StringAutomaton::kMaxStates) throw UnsupportedPattern();
    moves_.emplace_back();
    return static_cast<uint32_t>(moves_.size() - 1);
  }

  uint32_t add_move(uint32_t from, const Expression* condition) {
    const uint32_t target = add_state();
    moves_[from].push_back({condition, target});
    return target;
  }

  /// The state after `expression`. No move leads back into `from`, and none leads out of the result.
  uint32_t follow(uint32_t from, const Expression& expression) {
    work_.spend(1);
    switch (expression.kind) {
      case Expression::Kind::sequence:
        for (const Expression& part : expression.parts) from = follow(from, part);
        return from;
      case Expression::Kind::choice: {
        const uint32_t end = add_state();
        for (const Expression& part : expression.parts) skip(follow(from, part), end);
        return end;
      }
      case Expression::Kind::repeat:
        return follow_repeat(from, expression);
      default:
        return add_move(from, &expression);
    }
  }

  uint32_t follow_repeat(uint32_t from, const Expression& repeat) {
    for (uint32_t i = 0; i < repeat.min; ++i) from = follow(from, repeat.parts[0]);
    if (repeat.max == kEndlessRepeats) {
      const uint32_t loop = add_move(from, nullptr);
      skip(follow(loop, repeat.parts[0]), loop);
      return add_move(loop, nullptr);
    }
    const uint32_t end = add_move(from, nullptr);
    for (uint32_t i = repeat.min; i < repeat.max; ++i) {
      from = follow(from, repeat.parts[0]);
      skip(from, end);
    }
    return end;
  }

  void skip(uint32_t from, uint32_t to) { moves_[from].push_back({nullptr, to}); }

  /// Splits each state by whether a character has been taken, and whether "$" has been passed.
  StringAutomaton resolve_anchors(uint32_t last) {
    struct Place {
      uint32_t state;
      bool begun, ended;
    };
    std::vector<Place> places;
    std::map<uint32_t, uint32_t> indices;
    const auto index_of = [&](Place place) {
      const uint32_t key = place.state * 4 + (place.begun ? 2 : 0) + (place.ended ? 1 : 0);
      const auto [entry, is_new] = indices.try_emplace(key, static_cast<uint32_t>(places.size()));
      if (is_new) places.push_back(place);
      return entry->second;
    };

    StringAutomaton automaton;
    index_of({0, false, false});
    while (automaton.states.size() < places.size()) {
      const Place place = places[automaton.states.size()];
      StringAutomaton::State& state = automaton.states.emplace_back();
      state.accepts = place.state == last;
      for (const Move& move : moves_[place.state]) {
        const auto kind = move.condition != nullptr ? move.condition->kind : Expression::Kind::sequence;
        work_.spend(16 + (move.condition != nullptr ? move.condition->characters.size() : 0));
        if (kind == Expression::Kind::characters) {
          if (!place.ended) state.edges.push_back({move.condition->characters, index_of({move.target, true, false})});
        } else if (kind != Expression::Kind::text_start || !place.begun) {
          state.skips.push_back(
              index_of({move.target, place.begun, place.ended || kind == Expression::Kind::text_end}));
        }
      }
    }
    return automaton;
  }

  WorkLimit& work_;
  std::vector<std::vector<Move>> moves_;
};

}  // namespace

std::optional<StringAutomaton> compile_pattern(std::string_view pattern, WorkLimit& work) {
  if (pattern.size() > kMaxPatternBytes) return std::nullopt;
  work.spend(pattern.size());
  try {
    std::optional<StringAutomaton> strings;
    for (const Condition& condition : PatternParser(pattern).parse()) {
      std::optional<StringAutomaton> next = PatternCompiler(work).compile(condition.expression);
      if (condition.negated) next = complement(*next, work);
      if (next && strings) next = intersection(*next, *strings, work);
      if (!next) return std::nullopt;
      strings = std::move(next);
    }
    return strings;
  } catch (const UnsupportedPattern&) {
    return std::nullopt;
  }
}

std::string pattern_of_format(std::string_view format) {
  const std::string year = R"(([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9]))";
  const std::string by_four = "(0[48]|[2468][048]|[13579][26])";
  const std::string day = R"(((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))";
  const std::string date = "(" + year + "-" + day + R"(|(\d\d)" + by_four + "|" + by_four + "00)-02-29)";
  const std::string minute = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = minute + R"(:[0-5]\d(\.\d{1,9})?(Z|[+-])" + minute + ")";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string label = R"([a-zA-Z\d]+(-[a-zA-Z\d]+)*)";

  if (format == "date") return "^" + date + "$";
  if (format == "time") return "^" + time + "$";
  if (format == "date-time") return "^" + date + "T" + time + "$";
  if (format == "uuid") return R"(^[\da-fA-F]{8}(-[\da-fA-F]{4}){3}-[\da-fA-F]{12}$)";
  if (format == "ipv4") return "^" + octet + R"((\.)" + octet + "){3}$";
  if (format == "email") return R"(^[\w+-]+(\.[\w+-]+)*@()" + label + R"(\.)+[a-zA-Z]{2,24}$)";
  return "";
}

}  // namespace lowbit

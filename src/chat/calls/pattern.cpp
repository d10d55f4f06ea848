#include "chat/calls/pattern.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "text/grammar/notation.h"

namespace lowbit {
namespace {

constexpr std::string_view kIdCharacters = "-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";
constexpr uint32_t kLongestId = 64;

struct PatternPiece {
  enum class Kind { literal, space, name, id, optional };
  Kind kind;
  std::string_view text;  ///< For an optional part, the pattern inside it.
};

/// Removes the first piece of a pattern that is not empty.
PatternPiece take_piece(std::string_view& pattern) {
  using Kind = PatternPiece::Kind;
  const auto take = [&](Kind kind, size_t size) {
    const PatternPiece piece{kind, pattern.substr(0, size)};
    pattern.remove_prefix(piece.text.size());
    return piece;
  };
  if (pattern.starts_with("$name")) return take(Kind::name, 5);
  if (pattern.starts_with("$id")) return take(Kind::id, 3);
  if (pattern.starts_with("$(")) {
    const std::string_view whole = take(Kind::optional, pattern.find("$)") + 2).text;
    return {Kind::optional, whole.substr(2, whole.size() - 4)};
  }
  if (const size_t spaces = pattern.find_first_not_of(kPatternSpaces); spaces > 0) return take(Kind::space, spaces);
  return take(Kind::literal, std::min(pattern.find_first_of(kPatternSpaces), pattern.find('$', 1)));
}

class PatternMatcher {
 public:
  PatternMatcher(std::string_view text, PatternNames names) : text_(text), names_(names) {}

  /// Matches `pattern` from byte `at`, and records each way in which it ends. `name` is empty until $name is bound.
  void follow(std::string_view pattern, size_t at, std::string_view name) {
    while (!pattern.empty()) {
      const PatternPiece piece = take_piece(pattern);
      switch (piece.kind) {
        case PatternPiece::Kind::literal:
          if (!take(piece.text, at)) return;
          break;
        case PatternPiece::Kind::space:
          at += run_of(kWhitespace, at, GrammarBuilder::kMaxWhitespace);
          break;
        case PatternPiece::Kind::id:
          if (run_of(kIdCharacters, at, kLongestId) == 0) return;
          at += run_of(kIdCharacters, at, kLongestId);
          break;
        case PatternPiece::Kind::optional:
          // The empty part keeps the white space on its two sides apart, as the grammar does.
          if (!piece.text.empty()) follow(std::string(piece.text).append("$($)").append(pattern), at, name);
          break;
        case PatternPiece::Kind::name:
          if (name.empty()) return follow_each_name(pattern, at);
          if (!take(name, at)) return;
      }
    }
    if (result_.length && *result_.length >= at) return;
    result_.length = at;
    result_.name = name;
  }

  const PatternMatch& result() const { return result_; }

 private:
  void follow_each_name(std::string_view rest, size_t at) {
    for (const std::string& name : names_.listed) {
      if (size_t end = at; take(name, end)) follow(rest, end, text_.substr(at, name.size()));
    }
    const size_t word = names_.takes_any_word ? run_of(kWordCharacters, at, text_.size() + 1) : 0;
    if (word > 0) follow(rest, at + word, text_.substr(at, word));
  }

  bool take(std::string_view literal, size_t& at) {
    const std::string_view rest = text_.substr(at);
    if (rest.size() < literal.size() && literal.starts_with(rest)) result_.is_open = true;
    if (!rest.starts_with(literal)) return false;
    at += literal.size();
    return true;
  }

  size_t run_of(std::string_view characters, size_t at, size_t most) {
    const std::string_view rest = text_.substr(at, most);
    const size_t length = std::min(rest.size(), rest.find_first_not_of(characters));
    if (length < most && at + length == text_.size()) result_.is_open = true;
    return length;
  }

  std::string_view text_;
  PatternNames names_;
  PatternMatch result_;
};

}  // namespace

PatternMatch match_pattern(std::string_view pattern, std::string_view text, PatternNames names) {
  PatternMatcher matcher(text, names);
  matcher.follow(pattern, 0, {});
  return matcher.result();
}

GrammarBuilder::Rule add_pattern(GrammarBuilder& builder, std::string_view pattern, std::string_view name) {
  std::vector<GrammarBuilder::Rule> parts;
  while (!pattern.empty()) {
    const PatternPiece piece = take_piece(pattern);
    switch (piece.kind) {
      case PatternPiece::Kind::literal:
        parts.push_back(builder.literal(piece.text));
        break;
      case PatternPiece::Kind::space:
        parts.push_back(builder.whitespace());
        break;
      case PatternPiece::Kind::name:
        parts.push_back(builder.literal(name));
        break;
      case PatternPiece::Kind::id: {
        ByteSet bytes;
        for (const unsigned char byte : kIdCharacters) bytes.set(byte);
        parts.push_back(builder.repeat(builder.byte(bytes), 1, kLongestId));
        break;
      }
      case PatternPiece::Kind::optional:
        parts.push_back(builder.optional(add_pattern(builder, piece.text)));
    }
  }
  return builder.sequence(parts);
}

void write_pattern(std::string_view pattern, std::string_view name, std::string_view id,
                   const std::function<void(std::string_view text, bool is_name)>& write) {
  while (!pattern.empty()) {
    const PatternPiece piece = take_piece(pattern);
    std::string text(piece.kind == PatternPiece::Kind::id ? id : piece.text);
    std::erase(text, '~');
    if (piece.kind == PatternPiece::Kind::name) {
      write(name, true);
    } else if (piece.kind != PatternPiece::Kind::optional) {
      write(text, false);
    }
  }
}

}  // namespace lowbit

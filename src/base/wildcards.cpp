#include "base/wildcards.h"

#include <optional>

namespace lowbit {
namespace {

/// Takes one byte, or a backslash and the byte after it.
unsigned char take_literal(std::string_view& pattern) {
  if (pattern.size() > 1 && pattern[0] == '\\') pattern.remove_prefix(1);
  const auto byte = static_cast<unsigned char>(pattern[0]);
  pattern.remove_prefix(1);
  return byte;
}

/// Takes a set in brackets, and tells whether it has the byte. Takes nothing if the brackets are not closed.
std::optional<bool> take_set(std::string_view& pattern, unsigned char byte) {
  std::string_view rest = pattern.substr(1);
  const bool is_negated = rest.starts_with('!') || rest.starts_with('^');
  rest.remove_prefix(is_negated ? 1 : 0);
  bool has_byte = false;
  // A bracket that comes first is a member.
  for (bool is_first = true; !rest.empty() && (is_first || rest[0] != ']'); is_first = false) {
    const unsigned char low = take_literal(rest);
    const bool is_range = rest.size() > 1 && rest[0] == '-' && rest[1] != ']';
    rest.remove_prefix(is_range ? 1 : 0);
    const unsigned char high = is_range ? take_literal(rest) : low;
    has_byte = has_byte || (low <= byte && byte <= high);
  }
  if (rest.empty()) return std::nullopt;
  pattern = rest.substr(1);
  return has_byte != is_negated;
}

/// Takes what stands for one byte, and tells whether this byte is such.
bool take_matching(std::string_view& pattern, unsigned char byte) {
  if (pattern[0] == '[') {
    if (const std::optional<bool> has_byte = take_set(pattern, byte)) return *has_byte;
  }
  const bool takes_any = pattern[0] == '?';
  return take_literal(pattern) == byte || takes_any;
}

}  // namespace

bool matches_wildcards(std::string_view pattern, std::string_view text) {
  // After a mismatch only the latest star needs to take more: what follows it is tried again, one byte later.
  std::optional<std::string_view> after_star;
  std::string_view from_star;
  while (!text.empty()) {
    if (pattern.starts_with('*')) {
      pattern.remove_prefix(1);
      after_star = pattern;
      from_star = text;
    } else if (!pattern.empty() && take_matching(pattern, text[0])) {
      text.remove_prefix(1);
    } else if (after_star) {
      pattern = *after_star;
      from_star.remove_prefix(1);
      text = from_star;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

}  // namespace lowbit

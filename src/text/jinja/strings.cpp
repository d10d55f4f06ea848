#include "text/jinja/strings.h"

#include <cstring>
#include <string>
#include <vector>

#include <utf8proc.h>

#include "base/error.h"
#include "text/jinja/characters.h"

namespace lowbit::jinja {
namespace {

Items split_words(const Text& text, int64_t limit) {
  const std::string_view bytes = text.read();
  Items words;
  for (size_t begin = skip_space(bytes, 0); begin < bytes.size(); --limit) {
    size_t end = limit == 0 ? bytes.size() : begin;
    while (end < bytes.size()) {
      const Character next = character_at(bytes, end);
      if (is_space(next.code)) break;
      end = next.end;
    }
    words.emplace_back(text.slice(begin, end));
    begin = skip_space(bytes, end);
  }
  return words;
}

bool breaks_line(char32_t code) {
  return std::u32string_view(U"\n\v\f\r\x1C\x1D\x1E\x85\u2028\u2029").find(code) != std::string_view::npos;
}

bool is_cased(char32_t code) {
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

std::string mapped(char32_t code, utf8proc_int32_t (*mapping)(utf8proc_int32_t)) {
  return to_utf8(static_cast<char32_t>(mapping(static_cast<utf8proc_int32_t>(code))));
}

std::string lower_case(char32_t code, bool ends_word) {
  if (code == U'Σ' && ends_word) return "ς";
  return code == U'İ' ? "i\u0307" : mapped(code, utf8proc_tolower);
}

std::string upper_case(char32_t code) {
  return code == U'ß' ? "SS" : mapped(code, utf8proc_toupper);
}

std::string title_case(char32_t code) {
  return code == U'ß' ? "Ss" : mapped(code, utf8proc_totitle);
}

std::string_view html_entity(char byte) {
  switch (byte) {
    case '&':
      return "&amp;";
    case '<':
      return "&lt;";
    case '>':
      return "&gt;";
    case '"':
      return "&#34;";
    case '\'':
      return "&#39;";
    default:
      return {};
  }
}

}  // namespace

size_t find_bytes(std::string_view text, std::string_view needle, size_t from) {
  constexpr size_t kShortNeedle = 16;
  if (needle.size() <= kShortNeedle || needle.size() > text.size() - from) return text.find(needle, from);
  // Knuth, Morris and Pratt: border[n] is the longest proper prefix of needle[0, n) that is also its suffix.
  std::vector<size_t> border(needle.size() + 1);
  const auto extended = [&](size_t matched, char next) {
    while (matched > 0 && needle[matched] != next) matched = border[matched];
    return needle[matched] == next ? matched + 1 : 0;
  };
  for (size_t n = 1; n < needle.size(); ++n) border[n + 1] = extended(border[n], needle[n]);
  for (size_t at = from, matched = 0; at < text.size(); ++at) {
    matched = extended(matched, text[at]);
    if (matched == needle.size()) return at + 1 - matched;
  }
  return std::string_view::npos;
}

Items characters_of(const Text& text) {
  const std::string_view bytes = text.read();
  Items characters;
  characters.reserve(count_characters(bytes));
  for (size_t begin = 0; begin < bytes.size();) {
    const size_t end = character_at(bytes, begin).end;
    characters.emplace_back(text.slice(begin, end));
    begin = end;
  }
  return characters;
}

Text strip(const Text& text, const Value& characters, Ends ends) {
  std::string_view rest = text.read();
  const auto strips = [&](const Character& character) {
    Budget::spend();
    if (characters.is(Kind::none)) return is_space(character.code);
    const std::string_view bytes = rest.substr(character.begin, character.end - character.begin);
    return find_bytes(characters.text().read(), bytes) != std::string_view::npos;
  };
  while (ends != Ends::left && !rest.empty() && strips(character_before(rest, rest.size()))) {
    rest = rest.substr(0, character_before(rest, rest.size()).begin);
  }
  const size_t end = rest.size();
  while (ends != Ends::right && !rest.empty() && strips(character_at(rest, 0))) {
    rest.remove_prefix(character_at(rest, 0).end);
  }
  return text.slice(end - rest.size(), end);
}

Items split(const Text& text, const Value& separator, int64_t limit) {
  if (limit < 0) limit = -1;
  if (separator.is(Kind::none)) return split_words(text, limit);
  const std::string_view bytes = text.read();
  const std::string_view needle = separator.text().read();
  if (needle.empty()) fail("a string cannot be split at an empty separator");
  Items parts;
  size_t begin = 0;
  for (; limit != 0; --limit) {
    const size_t end = find_bytes(bytes, needle, begin);
    if (end == std::string_view::npos) break;
    parts.emplace_back(text.slice(begin, end));
    begin = end + needle.size();
  }
  parts.emplace_back(text.slice(begin, bytes.size()));
  return parts;
}

Items split_lines(const Text& text) {
  const std::string_view bytes = text.read();
  Items lines;
  size_t begin = 0;
  for (size_t at = 0; at < bytes.size();) {
    const Character next = character_at(bytes, at);
    at = bytes.substr(at).starts_with("\r\n") ? at + 2 : next.end;
    if (!breaks_line(next.code)) continue;
    lines.emplace_back(text.slice(begin, next.begin));
    begin = at;
  }
  if (begin < bytes.size()) lines.emplace_back(text.slice(begin, bytes.size()));
  return lines;
}

Text join(const Items& strings, const Text& separator) {
  TextBuilder out;
  for (const Value& string : strings) {
    if (&string != strings.data()) out.append(separator);
    out.append(string.text());
  }
  return Text(std::move(out));
}

Text replace(const Text& text, const Text& old, const Text& replacement, int64_t limit) {
  if (old.empty()) fail("replacing the empty string is not supported");
  return join(split(text, old, limit), replacement);
}

Text change_case(const Text& text, Case wanted) {
  const std::string_view bytes = text.read();
  TextBuilder out;
  bool in_word = false;
  for (size_t at = 0; at < bytes.size();) {
    const Character next = character_at(bytes, at);
    if (wanted == Case::upper) {
      out.append(upper_case(next.code), text.author(at));
    } else if ((wanted == Case::capitalized && at == 0) || (wanted == Case::title && !in_word)) {
      out.append(title_case(next.code), text.author(at));
    } else {
      const bool ends_word = in_word && (next.end == bytes.size() || !is_cased(character_at(bytes, next.end).code));
      out.append(lower_case(next.code, ends_word), text.author(at));
    }
    Budget::spend();
    in_word = is_cased(next.code);
    at = next.end;
  }
  return Text(std::move(out)).as_markup(text.is_markup());
}

Text escape_html(const Text& text) {
  if (text.is_markup()) return text;
  const std::string_view bytes = text.view();
  TextBuilder out;
  for (size_t at = 0; at < bytes.size(); ++at) {
    const std::string_view entity = html_entity(bytes[at]);
    out.append(entity.empty() ? bytes.substr(at, 1) : entity, text.author(at));
  }
  return Text(std::move(out)).as_markup();
}

}  // namespace lowbit::jinja

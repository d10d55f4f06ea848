#include "text/grammar/json_strings.h"

#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace lowbit {
namespace {

ByteSet bytes_of(std::string_view text) {
  ByteSet bytes;
  for (const char byte : text) bytes.set(static_cast<uint8_t>(byte));
  return bytes;
}

}  // namespace

JsonStrings::Rule JsonStrings::of_length(uint32_t min, uint32_t max) {
  if (!any_character_) {
    any_character_ = builder_.choice({character(complement({})), builder_.ordinary_literal("\\/"), unicode_escape()});
  }
  const Rule quote = builder_.ordinary_literal("\"");
  return builder_.sequence({quote, builder_.repeat(*any_character_, min, max), quote});
}

JsonStrings::Rule JsonStrings::accepted_by(const StringAutomaton& automaton) {
  const Rule quote = builder_.ordinary_literal("\"");
  std::vector<Rule> rests(automaton.states.size());
  for (Rule& rest : rests) rest = builder_.declare();
  for (size_t i = 0; i < rests.size(); ++i) {
    const StringAutomaton::State& state = automaton.states[i];
    std::vector<Rule> options;
    if (state.accepts) options.push_back(quote);
    for (const uint32_t target : state.skips) options.push_back(rests[target]);
    for (const StringAutomaton::Edge& edge : state.edges) {
      options.push_back(builder_.sequence({character(edge.characters), rests[edge.target]}));
    }
    builder_.define(rests[i], options);
  }
  return builder_.sequence({quote, rests[0]});
}

JsonStrings::Rule JsonStrings::character(const CharacterSet& set) {
  builder_.work().spend(set.size());
  std::u32string key;
  for (const CodeRange range : set) key += {range.first, range.last};
  if (const auto known = characters_.find(key); known != characters_.end()) return known->second;

  ByteSet plain;
  std::vector<std::string> escapes;
  for (char32_t code = 0; code < 0x80; ++code) {
    if (find_range(set, code) == nullptr) continue;
    if (const size_t at = std::u32string_view(U"\"\\\b\f\n\r\t").find(code); at != std::u32string_view::npos) {
      escapes.push_back({'\\', "\"\\bfnrt"[at]});
    } else if (code < 0x20) {
      escapes.push_back(fmt::format("\\u{:04x}", uint32_t{code}));
    } else {
      plain.set(code);
    }
  }
  std::vector<Rule> options{builder_.byte(plain), builder_.ordinary_literals(std::move(escapes))};
  // By length in UTF-8, and without the surrogates.
  const CharacterSet lengths{{0x80, 0x7FF}, {0x800, 0xD7FF}, {0xE000, 0xFFFF}, {0x10000, kLastCharacter}};
  for (const CodeRange range : intersection(set, lengths)) add_utf8(range, options);
  return characters_[key] = builder_.choice(options);
}

// A surrogate comes only in a pair.
JsonStrings::Rule JsonStrings::unicode_escape() {
  const auto one_of = [&](std::string_view bytes) { return builder_.byte(bytes_of(bytes)); };
  const Rule start = builder_.ordinary_literal("\\u");
  const Rule hex = one_of("0123456789abcdefABCDEF");
  const Rule d = one_of("dD");
  const Rule single = builder_.choice(
      {builder_.sequence({one_of("0123456789abcefABCEF"), hex}), builder_.sequence({d, one_of("01234567")})});
  const Rule pair = builder_.sequence({d, one_of("89abAB"), hex, hex, start, d, one_of("cdefCDEF")});
  return builder_.sequence({start, builder_.choice({single, pair}), hex, hex});
}

// Splits a range of one encoded length until each byte varies independently of the others.
void JsonStrings::add_utf8(CodeRange range, std::vector<Rule>& options) {
  std::string first;
  std::string last;
  append_character(first, range.first);
  append_character(last, range.last);
  for (size_t trailing = 1; trailing < first.size(); ++trailing) {
    const char32_t low_bits = (char32_t{1} << 6 * trailing) - 1;
    if ((range.first | low_bits) == (range.last | low_bits)) break;
    const bool starts_inside = (range.first & low_bits) != 0;
    if (!starts_inside && (range.last & low_bits) == low_bits) continue;
    const char32_t split = starts_inside ? (range.first | low_bits) + 1 : range.last & ~low_bits;
    add_utf8({range.first, split - 1}, options);
    add_utf8({split, range.last}, options);
    return;
  }
  std::vector<Rule> bytes(first.size());
  for (size_t i = 0; i < first.size(); ++i) {
    bytes[i] = builder_.byte(byte_range(static_cast<uint8_t>(first[i]), static_cast<uint8_t>(last[i])));
  }
  options.push_back(builder_.sequence(bytes));
}

}  // namespace lowbit

#include "text/grammar/schema/json_strings.h"

#include <deque>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace lowbit {
namespace {

ByteSet bytes_of(std::string_view text) {
  ByteSet bytes;
  for (const char byte : text) bytes.set(static_cast<uint8_t>(byte));
  return bytes;
}

}  // namespace

JsonStrings::JsonStrings(GrammarBuilder& builder, char quote)
    : builder_(builder), quote_(quote), open_(builder.ordinary_literal({&quote, 1})), close_(open_) {}

JsonStrings::JsonStrings(GrammarBuilder& builder, Rule open, Rule close, StringAutomaton spellable)
    : builder_(builder), open_(open), close_(close), spellable_(std::move(spellable)) {}

JsonStrings::Rule JsonStrings::one_of(const std::vector<std::string_view>& texts) {
  std::vector<std::string> spellings;
  for (const std::string_view text : texts) {
    if (spellable_ && !accepts(*spellable_, text, builder_.work())) continue;
    std::string& spelling = spellings.emplace_back();
    for (const char byte : text) {
      const std::string escape = escape_of(byte);
      spelling += escape.empty() ? std::string(1, byte) : escape;
    }
  }
  return builder_.sequence({open_, builder_.ordinary_literals(std::move(spellings)), close_});
}

std::string JsonStrings::escape_of(char character) const {
  if (quote_ == 0) return {};
  if (character == quote_ || character == '\\') return {'\\', character};
  if (const size_t at = std::string_view("\b\f\n\r\t").find(character); at != std::string_view::npos) {
    return {'\\', "bfnrt"[at]};
  }
  const auto code = static_cast<uint8_t>(character);
  return code < 0x20 ? fmt::format("\\u{:04x}", code) : "";
}

JsonStrings::Rule JsonStrings::of_length(uint32_t min, uint32_t max) {
  const Rule any_character = builder_.shared(std::string("any character") + quote_, [&] {
    // Templates write a line break in a Python string as it is, and so models do too.
    const Rule others = builder_.ordinary_literals(quote_ == '"' ? std::vector<std::string>{"\\/"}
                                                                 : std::vector<std::string>{"\\\"", "\n"});
    return builder_.choice({character(complement({})), others, unicode_escape()});
  });
  return builder_.sequence({open_, builder_.repeat(any_character, min, max), close_});
}

JsonStrings::Rule JsonStrings::accepted_by(const StringAutomaton& automaton, uint32_t max) {
  const std::vector<uint32_t> distances = distances_to_end(automaton);
  if (distances[0] > max || distances[0] == Grammar::kUnbounded) return builder_.choice({});
  const Rule end = builder_.sequence({});
  std::vector<std::optional<Rule>> rests(automaton.states.size());
  std::vector<uint32_t> pending;
  const auto rest_from = [&](uint32_t index) {
    if (!rests[index]) {
      rests[index] = builder_.declare();
      pending.push_back(index);
    }
    return *rests[index];
  };
  const Rule whole = rest_from(0);
  while (!pending.empty()) {
    const uint32_t index = pending.back();
    pending.pop_back();
    const StringAutomaton::State& state = automaton.states[index];
    std::vector<Rule> options;
    if (state.accepts) options.push_back(end);
    for (const uint32_t target : state.skips) options.push_back(rest_from(target));
    for (const auto& [characters, target] : state.edges) {
      if (distances[target] >= max) continue;
      const Rule next = character(characters);
      options.push_back(max == Grammar::kUnbounded
                            ? builder_.sequence({next, rest_from(target)})
                            : builder_.counted(next, rest_from(target), max - distances[target] - 1));
    }
    builder_.define(*rests[index], options);
  }
  return builder_.sequence({open_, whole, close_});
}

std::vector<uint32_t> JsonStrings::distances_to_end(const StringAutomaton& automaton) {
  struct Source {
    uint32_t state, characters;
  };
  std::vector<std::vector<Source>> sources(automaton.states.size());
  std::deque<Source> nearest;
  const CharacterSet encodable{{0, 0xD7FF}, {0xE000, kLastCharacter}};
  for (uint32_t index = 0; index < sources.size(); ++index) {
    const StringAutomaton::State& state = automaton.states[index];
    builder_.work().spend(1 + state.skips.size() + state.edges.size());
    if (state.accepts) nearest.push_back({index, 0});
    for (const uint32_t target : state.skips) sources[target].push_back({index, 0});
    for (const auto& [characters, target] : state.edges) {
      if (!intersection(characters, encodable).empty()) sources[target].push_back({index, 1});
    }
  }
  std::vector<uint32_t> distances(sources.size(), Grammar::kUnbounded);
  while (!nearest.empty()) {
    const auto [index, distance] = nearest.front();
    nearest.pop_front();
    if (distances[index] != Grammar::kUnbounded) continue;
    distances[index] = distance;
    for (const Source source : sources[index]) {
      nearest.insert(source.characters == 0 ? nearest.begin() : nearest.end(),
                     {source.state, distance + source.characters});
    }
  }
  return distances;
}

JsonStrings::Rule JsonStrings::character(const CharacterSet& set) {
  builder_.work().spend(set.size());
  std::string key = std::string("character") + quote_;
  for (const CodeRange range : set) key += fmt::format("{:x}-{:x} ", uint32_t{range.first}, uint32_t{range.last});
  return builder_.shared(key, [&] { return new_character(set); });
}

JsonStrings::Rule JsonStrings::new_character(const CharacterSet& set) {
  ByteSet plain;
  std::vector<std::string> escapes;
  for (char32_t code = 0; code < 0x80; ++code) {
    if (find_range(set, code) == nullptr) continue;
    if (std::string escape = escape_of(static_cast<char>(code)); !escape.empty()) {
      escapes.push_back(std::move(escape));
    } else {
      plain.set(code);
    }
  }
  std::vector<Rule> options;
  if (plain.any()) options.push_back(builder_.byte(plain));
  if (!escapes.empty()) {
    std::string key = "escapes";
    for (const std::string& escape : escapes) key += escape;
    options.push_back(builder_.shared(key, [&] { return builder_.ordinary_literals(escapes); }));
  }
  // Many sets differ in ASCII alone, and share the rule for the rest.
  const CharacterSet others = intersection(set, {{0x80, kLastCharacter}});
  if (!others.empty()) options.push_back(set[0].first < 0x80 ? character(others) : beyond_ascii(others));
  return builder_.choice(options);
}

JsonStrings::Rule JsonStrings::beyond_ascii(const CharacterSet& set) {
  // By length in UTF-8, and without the surrogates.
  const CharacterSet lengths{{0x80, 0x7FF}, {0x800, 0xD7FF}, {0xE000, 0xFFFF}, {0x10000, kLastCharacter}};
  std::vector<Rule> options;
  for (const CodeRange range : intersection(set, lengths)) add_utf8(range, options);
  return builder_.choice(options);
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

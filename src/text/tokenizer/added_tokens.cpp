#include "text/tokenizer/added_tokens.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <tuple>

#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/regex.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

/// Unicode's \w: letters, marks, digits, connectors, the two joiners, and the letters in circles and squares.
bool is_word_character(char32_t code) {
  static const Regex word(R"([\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\x{200C}\x{200D}\x{24B6}-\x{24E9})"
                          R"(\x{1F130}-\x{1F149}\x{1F150}-\x{1F169}\x{1F170}-\x{1F189}])");
  std::string text;
  append_character(text, code);
  return !word.find_all(text).empty();
}

bool touches_word(std::string_view text, TextRange range) {
  return (range.begin > 0 && is_word_character(character_before(text, range.begin).code)) ||
         (range.end < text.size() && is_word_character(character_at(text, range.end).code));
}

}  // namespace

AddedTokens::AddedTokens(const TokenizerDescription& description, bool normalized) {
  for (const AddedToken& token : description.added_tokens) {
    if (token.normalized != normalized) continue;
    std::string text(description.vocabulary.spelling(token.id));
    if (normalized && !token.spelled_normalized) text = NormalizedText(text, description.normalizer).text();
    if (text.empty()) continue;
    first_bytes_.set(static_cast<uint8_t>(text[0]));
    entries_.push_back({std::move(text), token});
  }
  std::ranges::sort(entries_, {}, [](const Entry& entry) { return std::tie(entry.text, entry.token.id); });
}

std::vector<AddedTokens::Match> AddedTokens::find_all(std::string_view text, const Veto& veto) const {
  std::vector<Match> matches;
  size_t space_end = 0;  // Tokens made of white space would otherwise scan the same run again and again.
  for (size_t at = 0; at < text.size();) {
    const Entry* entry = first_bytes_[static_cast<uint8_t>(text[at])] ? longest_at(text, at, veto) : nullptr;
    if (entry == nullptr) {
      ++at;
      continue;
    }
    const TextRange spelled{at, at + entry->text.size()};
    at = spelled.end;
    if (entry->token.single_word && touches_word(text, spelled)) continue;
    TextRange taken = spelled;
    if (entry->token.lstrip)
      taken.begin = skip_space_left(text, taken.begin, matches.empty() ? 0 : matches.back().taken.end);
    if (entry->token.rstrip) taken.end = space_end = skip_space_right(text, std::max(taken.end, space_end));
    matches.push_back({entry->token.id, taken});
  }
  return matches;
}

const AddedTokens::Entry* AddedTokens::longest_at(std::string_view text, size_t begin, const Veto& veto) const {
  const Entry* longest = nullptr;
  // The entries that agree with the text so far are neighbours, and one that ends here is the first of them.
  std::span<const Entry> candidates = entries_;
  for (size_t depth = 0; begin + depth < text.size() && !candidates.empty(); ++depth) {
    const auto byte_of = [depth](const Entry& entry) {
      return depth < entry.text.size() ? static_cast<uint8_t>(entry.text[depth]) : -1;
    };
    const int byte = static_cast<uint8_t>(text[begin + depth]);
    candidates = {std::ranges::lower_bound(candidates, byte, {}, byte_of),
                  std::ranges::upper_bound(candidates, byte, {}, byte_of)};
    if (!candidates.empty() && candidates[0].text.size() == depth + 1 &&
        !veto(candidates[0].token.id, {begin, begin + depth + 1})) {
      longest = candidates.data();
    }
  }
  return longest;
}

}  // namespace lowbit

#include "text/tokenizer/pre_tokenizer.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "text/tokenizer/unicode_tables.h"

namespace lowbit {
namespace {

using step::Prepend;
using step::Split;

/// The most Prepend steps. After a split at every character, each of them doubles the text.
constexpr ptrdiff_t kMostPrefixes = 4;

std::vector<TextRange> find_strings(std::string_view text, std::string_view pattern) {
  std::vector<TextRange> matches;
  for (size_t at = text.find(pattern); at != std::string_view::npos; at = text.find(pattern, at + pattern.size())) {
    matches.push_back({at, at + pattern.size()});
  }
  return matches;
}

std::vector<TextRange> find_characters(std::string_view text, std::span<const CodeRange> table) {
  std::vector<TextRange> matches;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = character_at(text, at);
    if (find_range(table, code) != nullptr) matches.push_back({at, at + size});
    at += size;
  }
  return matches;
}

std::vector<TextRange> find_matches(std::string_view text, const Split& split, const std::optional<Regex>& regex) {
  if (regex) return regex->find_all(text);
  if (split.at == Split::At::string) return find_strings(text, split.pattern);
  return split.at == Split::At::digit ? find_characters(text, kDigits) : find_characters(text, kPunctuation);
}

/// Whether two neighbouring stretches belong to one word, given which of them are delimiters.
bool joins(Split::Behavior behavior, bool left, bool right) {
  switch (behavior) {
    case Split::Behavior::contiguous:
      return left == right;
    case Split::Behavior::merged_with_previous:
      return !left && right;
    case Split::Behavior::merged_with_next:
      return left && !right;
    default:
      return false;
  }
}

/// The words of a text of `size` bytes.
std::vector<TextRange> cut(size_t size, const std::vector<TextRange>& matches, const Split& split) {
  std::vector<TextRange> words;
  size_t done = 0;
  bool after_delimiter = false;
  const auto take_until = [&](size_t end, bool delimiter) {
    if (end == done) return;
    if (!words.empty() && joins(split.behavior, after_delimiter, delimiter)) {
      words.back().end = end;
    } else if (!delimiter || split.behavior != Split::Behavior::removed) {
      words.push_back({done, end});
    }
    done = end;
    after_delimiter = delimiter;
  };
  for (const TextRange& match : matches) {
    take_until(match.begin, split.invert);
    take_until(match.end, !split.invert);
  }
  take_until(size, split.invert);
  return words;
}

bool is_punctuation(char32_t code) {
  if (code >= 0x80) return find_range(kPunctuation, code) != nullptr;
  const bool is_letter = (code | 0x20) >= 'a' && (code | 0x20) <= 'z';
  return !is_letter && code > ' ' && code < 0x7F && (code < '0' || code > '9');
}

/// Calls `on_word(begin, end)` for each word, and for some empty ranges.
template <class OnWord>
void for_each_word(std::string_view text, step::SplitWords options, OnWord on_word) {
  size_t begin = 0;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = character_at(text, at);
    const bool is_space = is_white_space(code);
    if (is_space || (options.at_punctuation && is_punctuation(code))) {
      on_word(begin, at);
      if (!is_space) on_word(at, at + size);
      begin = at + size;
    }
    at += size;
  }
  on_word(begin, text.size());
}

bool applies(const Prepend& prepend, std::string_view word, bool at_start) {
  if (prepend.when == Prepend::When::always) return true;
  return !word.starts_with(prepend.text) && (at_start || prepend.when == Prepend::When::if_absent);
}

}  // namespace

PreTokenizer::PreTokenizer(std::vector<PreTokenizerStep> steps) {
  const auto adds_prefix = [](const PreTokenizerStep& step) { return std::holds_alternative<Prepend>(step); };
  if (std::ranges::count_if(steps, adds_prefix) > kMostPrefixes) {
    fail("the tokenizer adds more than {} prefixes to a word; use another model", kMostPrefixes);
  }
  for (PreTokenizerStep& step : steps) {
    std::optional<Regex> regex;
    const auto* split = std::get_if<Split>(&step);
    if (split != nullptr && split->at == Split::At::regex) regex.emplace(split->pattern);
    stages_.push_back({std::move(step), std::move(regex)});
  }
}

void PreTokenizer::run(size_t index, std::string_view word, bool at_start, const WordSink& sink) const {
  if (word.empty()) return;
  if (index == stages_.size()) return sink(word);
  const Stage& stage = stages_[index];
  const auto pass_on = [&](size_t begin, size_t end) {
    run(index + 1, word.substr(begin, end - begin), at_start && begin == 0, sink);
  };
  if (const auto* split = std::get_if<Split>(&stage.step)) {
    for (const auto [begin, end] : cut(word.size(), find_matches(word, *split, stage.regex), *split))
      pass_on(begin, end);
  } else if (const auto* options = std::get_if<step::SplitWords>(&stage.step)) {
    for_each_word(word, *options, pass_on);
  } else if (const auto* replace = std::get_if<step::Replace>(&stage.step)) {
    run(index + 1, replace_all(word, replace->from, replace->to), at_start, sink);
  } else if (const auto* prepend = std::get_if<Prepend>(&stage.step)) {
    run(index + 1, (applies(*prepend, word, at_start) ? prepend->text : "") + std::string(word), at_start, sink);
  } else {
    run(index + 1, spell_bytes(word), at_start, sink);
  }
}

}  // namespace lowbit

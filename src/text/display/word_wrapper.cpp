#include "text/display/word_wrapper.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include <fmt/format.h>
#include <utf8proc.h>

#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

size_t columns_of(char32_t code) {
  constexpr size_t kWidestTab = 8;
  return code == '\t' ? kWidestTab : static_cast<size_t>(utf8proc_charwidth(static_cast<utf8proc_int32_t>(code)));
}

}  // namespace

void WordWrapper::add(std::string_view text, TextStyle style) {
  for (size_t at = 0; at < text.size();) {
    const Character character = character_at(text, at);
    const size_t columns = columns_of(character.code);
    // Chinese and Japanese have no spaces, and break before any character of their double width.
    if (character.code == ' ' || columns == 2) end_word();
    if (character.code == ' ') {
      ++spaces_;
    } else {
      append(word_, text.substr(at, character.size), style);
      word_columns_ += columns;
    }
    // The terminal breaks a word that is longer than a line, so that a long address can still be copied.
    if (is_in_long_word_ || indent_ + word_columns_ > width_) {
      end_word();
      is_in_long_word_ = character.code != ' ';
    }
    at += character.size;
  }
}

void WordWrapper::add_unbroken(std::string_view text, TextStyle style) {
  append(output_, text, style);
  for (size_t at = 0; at < text.size(); at += character_at(text, at).size)
    column_ += columns_of(character_at(text, at).code);
}

void WordWrapper::indent_to_here() {
  indent_ = std::min(column_, width_ / 2);
}

void WordWrapper::end_word() {
  const bool goes_on = std::exchange(is_in_long_word_, false);
  if (word_.empty()) return;
  if (!goes_on && width_ != 0 && column_ > indent_ && column_ + spaces_ + word_columns_ > width_) {
    append(output_, "\n", {});
    column_ = 0;
    spaces_ = indent_;
  }
  append(output_, std::string(spaces_, ' '), {});
  for (const Run& run : word_) append(output_, run.text, run.style);
  column_ += std::exchange(spaces_, 0) + std::exchange(word_columns_, 0);
  word_.clear();
}

void WordWrapper::end_line() {
  end_word();
  append(output_, "\n", {});
  column_ = indent_ = spaces_ = 0;
}

std::string WordWrapper::take() {
  std::string text;
  for (const auto& [style, run] : std::exchange(output_, {})) {
    text += style == TextStyle()
                ? run
                : fmt::format("\x1b[0{}{}{}{}m{}\x1b[0m", style.is_bold ? ";1" : "", style.is_dim ? ";2" : "",
                              style.is_italic ? ";3" : "", style.is_code ? ";36" : "", run);
  }
  return text;
}

void WordWrapper::append(std::vector<Run>& runs, std::string_view text, TextStyle style) {
  if (text.empty()) return;
  if (runs.empty() || runs.back().style != style) runs.push_back({style, ""});
  runs.back().text += text;
}

}  // namespace lowbit

#include "text/display/markdown_stream.h"

#include <algorithm>
#include <utility>

#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

/// The most bytes that wait for a closing mark, since the reader sees nothing meanwhile.
constexpr size_t kLongestSpan = 200;
constexpr std::string_view kLineMarks = "#*-+>`~.)0123456789";

bool is_letter_or_digit(char byte) {
  return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

/// How often the text's first byte repeats at its start.
size_t leading_run(std::string_view text) {
  return text.empty() ? 0 : std::min(text.find_first_not_of(text[0]), text.size());
}

bool is_list_number(std::string_view marks) {
  return marks.size() > 1 && marks.find_first_not_of("0123456789") == marks.size() - 1 &&
         (marks.back() == '.' || marks.back() == ')');
}

}  // namespace

std::string MarkdownStream::push(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const std::string_view character = text.substr(at, character_at(text, at).size);
    at += character.size();
    if (character == "\n") {
      end_line();
    } else if (line_ == Line::prose) {
      add_prose(character);
    } else if (line_ == Line::unbroken) {
      wrapper_.add_unbroken(character, style_);
    } else {
      const bool is_indent = character == " " && (held_.empty() || held_.back() == ' ');
      held_ += character;
      if ((!is_indent && kLineMarks.find(character) == std::string_view::npos) || held_.size() > kLongestSpan)
        start_line();
    }
  }
  return wrapper_.take();
}

std::string MarkdownStream::finish() {
  if (line_ != Line::undecided || !held_.empty()) end_line();
  return wrapper_.take();
}

void MarkdownStream::end_line() {
  if (line_ == Line::undecided) start_line();
  end_spans();
  wrapper_.end_line();
  line_ = Line::undecided;
  previous_ = ' ';
}

void MarkdownStream::start_line() {
  const std::string start = std::exchange(held_, {});
  const size_t indent = std::min(start.find_first_not_of(' '), start.size());
  std::string_view rest = std::string_view(start).substr(indent);
  const std::string_view marks = rest.substr(0, rest.find_first_not_of(kLineMarks));
  const bool has_space = rest.substr(marks.size()) == " ";
  const bool is_bullet = has_space && (marks == "-" || marks == "*" || marks == "+");
  const bool is_item = is_bullet || (has_space && (marks == ">" || is_list_number(marks)));

  style_ = base_;
  const bool is_indented_code = (indent >= 4 && !is_item) || rest.starts_with('\t');
  if (start_code_line(marks, has_space || rest == marks) || is_indented_code || rest.starts_with('|')) {
    line_ = Line::unbroken;
    wrapper_.add_unbroken(start, style_);
    return;
  }
  line_ = Line::prose;
  wrapper_.add_unbroken(start.substr(0, indent));
  if (has_styles_ && has_space && marks.starts_with('#') && leading_run(marks) == marks.size() && indent == 0) {
    style_.is_bold = true;
    rest = {};
  } else if (is_item) {
    wrapper_.add_unbroken(is_bullet && has_styles_ ? "\u2022 " : rest, style_);
    rest = {};
  }
  wrapper_.indent_to_here();
  add_prose(rest);
}

bool MarkdownStream::start_code_line(std::string_view marks, bool stands_alone) {
  const bool opens = fence_.empty() && (marks.starts_with("```") || marks.starts_with("~~~"));
  const bool closes = !fence_.empty() && marks.starts_with(fence_) && stands_alone;
  if (!opens && fence_.empty()) return false;
  if (opens || closes) fence_ = marks.substr(0, opens ? leading_run(marks) : 0);
  (opens || closes ? style_.is_dim : style_.is_code) = has_styles_;
  return true;
}

void MarkdownStream::add_prose(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const std::string_view character = text.substr(at, character_at(text, at).size);
    at += character.size();
    if (!held_.empty()) settle_span(character[0]);
    const bool opens_span = character == "`" || (character == "*" && !is_letter_or_digit(previous_));
    if (!held_.empty() || (has_styles_ && opens_span)) {
      held_ += character;
    } else {
      wrapper_.add(character, style_);
      previous_ = character.back();
    }
  }
}

void MarkdownStream::settle_span(char next) {
  const char mark = held_[0];
  const bool is_code = mark == '`';
  const size_t run = leading_run(held_);
  const size_t closer = held_.find_last_not_of(mark) + 1;
  // Stars are emphasis only where they touch their text on the inside, and no word on the outside.
  const bool is_closed = closer != 0 && held_.size() - closer == run && next != mark &&
                         (is_code || (held_[closer - 1] != ' ' && !is_letter_or_digit(next)));
  const bool is_hopeless = next == 0 || held_.size() > kLongestSpan || (!is_code && run == held_.size() && next == ' ');
  if (!is_closed && !is_hopeless) return;

  const std::string span = std::exchange(held_, {});
  if (!is_closed) {
    wrapper_.add(span.substr(0, run), style_);
    previous_ = mark;
    add_prose(span.substr(run));
    if (!held_.empty()) settle_span(next);
    return;
  }
  const TextStyle outer = style_;
  const std::string inner = span.substr(run, closer - run);
  if (is_code) {
    style_.is_code = true;
    wrapper_.add(inner, style_);
  } else {
    style_.is_bold |= run >= 2;
    style_.is_italic |= run % 2 == 1;
    add_prose(inner);
    end_spans();
  }
  style_ = outer;
  previous_ = mark;
}

void MarkdownStream::end_spans() {
  if (!held_.empty()) settle_span(0);
}

}  // namespace lowbit

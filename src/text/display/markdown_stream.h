#pragma once

#include <string>
#include <string_view>

#include "text/display/word_wrapper.h"

namespace lowbit {

/// Renders streamed Markdown for a terminal: headings, lists, code, bold and italics. A mark is dropped only once its
/// partner has come, so the stars of `2 * 3` and `*args` stay. Where the text is cut into pieces makes no difference.
class MarkdownStream {
 public:
  /// Without `has_styles`, it keeps every mark and only wraps. `base` is the style of plain text.
  MarkdownStream(size_t width, bool has_styles, TextStyle base = {})
      : wrapper_(width), has_styles_(has_styles), base_(has_styles ? base : TextStyle()) {}

  /// Takes whole UTF-8 characters, with no controls but line feeds and tabs. Returns what can be printed now.
  std::string push(std::string_view text);
  /// Returns the rest, and ends the last line if it is open.
  std::string finish();

 private:
  enum class Line { undecided, prose, unbroken };

  void end_line();
  /// Decides from `held_` what kind of line this is.
  void start_line();
  /// Returns whether the line belongs to a block of code, or is one of its fences.
  bool start_code_line(std::string_view marks, bool stands_alone);
  void add_prose(std::string_view text);
  /// Ends the span in `held_` if its closing mark has come, or if none can. `next` follows it, or is 0 at the end.
  void settle_span(char next);
  void end_spans();

  WordWrapper wrapper_;
  bool has_styles_;
  TextStyle base_;
  TextStyle style_;
  Line line_ = Line::undecided;
  /// The start of an undecided line, or in prose a span from its opening mark on.
  std::string held_;
  char previous_ = ' ';  ///< The last byte of prose before `held_`.
  std::string fence_;    ///< What opened the present block of code. Empty outside one.
};

}  // namespace lowbit

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lowbit {

struct TextStyle {
  bool is_bold = false;
  bool is_dim = false;
  bool is_italic = false;
  bool is_code = false;

  friend bool operator==(TextStyle, TextStyle) = default;
};

/// Breaks streamed text into lines between its words, for a terminal. It holds back one word at most. The text must be
/// valid UTF-8 without line feeds or escapes.
class WordWrapper {
 public:
  /// A width of 0 breaks no line.
  explicit WordWrapper(size_t width) : width_(width) {}

  void add(std::string_view text, TextStyle style = {});
  /// For code and tables, which must keep their lines.
  void add_unbroken(std::string_view text, TextStyle style = {});
  /// Until the end of the line, what is carried over starts at the present column.
  void indent_to_here();
  void end_word();
  void end_line();

  /// What has been laid out since the last call, with ANSI styles. No style stays on after it.
  std::string take();

 private:
  struct Run {
    TextStyle style;
    std::string text;
  };

  static void append(std::vector<Run>& runs, std::string_view text, TextStyle style);

  size_t width_;
  size_t column_ = 0;
  size_t indent_ = 0;
  size_t spaces_ = 0;  ///< Those before `word_`. A line break replaces them.
  std::vector<Run> word_;
  size_t word_columns_ = 0;
  /// Whether the start of the word has been laid out, because no line could hold all of it.
  bool is_in_long_word_ = false;
  std::vector<Run> output_;
};

}  // namespace lowbit

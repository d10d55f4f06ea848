#pragma once

#include <string>
#include <string_view>

#include "text/grammar/notation.h"

namespace lowbit {

/// How far a reader of streamed text has come.
enum class ReadState { needs_more, done, failed };

/// Appends bytes to the inside of a JSON string.
void append_escaped(std::string_view bytes, std::string& json);

/// Turns one value into JSON while it is written. It takes all that any Notation allows, and leaves JSON as it is, so
/// long numbers keep their digits. It checks only what it needs to find the value's end: the grammar checks the rest.
class ValueReader {
 public:
  explicit ValueReader(const Notation& notation) : raw_quote_(notation.raw_quote) {}

  /// Removes what it can use from the front of `text`. The next call must pass what is left, and more.
  ReadState read(std::string_view& text, std::string& json);

 private:
  /// These return false if they need more text.
  bool read_raw_string(std::string_view& text, std::string& json);
  bool read_quoted_string(std::string_view& text, std::string& json);
  bool read_word(std::string_view& text, std::string& json);
  /// Returns false for a character that cannot be here.
  bool read_punctuation(char character, std::string& json);

  std::string_view raw_quote_;
  std::string open_brackets_;
  char quote_ = 0;  ///< Of the string that is open. A raw string's is kRaw.
  bool expects_name_ = false;
  static constexpr char kRaw = 1;
};

}  // namespace lowbit

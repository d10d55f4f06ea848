#pragma once

#include <memory>
#include <optional>
#include <string>

namespace lowbit {

class LineReader {
 public:
  virtual ~LineReader() = default;

  /// A line of standard input without its end; one that was pasted may hold line feeds. Nothing at the end of the
  /// input, or when a signal's handler interrupts the wait.
  virtual std::optional<std::string> read(const char* prompt) = 0;
};

/// With editing, history and bracketed paste on a terminal, if this build has libedit.
std::unique_ptr<LineReader> make_line_reader();

}  // namespace lowbit

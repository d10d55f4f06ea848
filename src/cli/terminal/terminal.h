#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/reporter.h"
#include "base/stopwatch.h"
#include "io/json.h"

// All that the program prints passes through here, so that no string from a model can drive a terminal.
namespace lowbit {

/// Thrown when the reader of standard output has closed the pipe, as `head` does.
struct OutputClosed : std::exception {};

/// Returns valid UTF-8 with JSON escapes for the controls that `leading_control` finds, except the ASCII in `kept`.
std::string escape_controls(std::string_view bytes, std::string_view kept = {});

/// Writes to standard output, unbuffered. On a terminal, control characters other than line feed and tab are escaped.
void print(std::string_view text);
void print_line(std::string_view text = {});
/// For text that has been escaped and then given styles.
void print_styled(std::string_view text);
/// Control characters are escaped even in a pipe, which changes no value.
void print_json(const Json& value);
/// Prints aligned columns. Cells are escaped even in a pipe, so none can forge a row.
void print_table(const std::vector<std::vector<std::string>>& cells);
/// A flat object, as a table of its keys and values.
void print_facts(const Json& facts);

/// From now on, notices, progress and speed are not printed.
void be_quiet();
bool is_quiet();

/// One line to standard error, with all control characters escaped.
void print_remark(std::string_view line);
void print_notice(std::string_view message);
/// A notice that is dropped if standard error is full. A server must not stall because nobody reads its pipe.
void print_log_line(std::string_view message);
void print_error(std::string_view message);

/// In units of a million bytes.
double megabytes(uint64_t bytes);
/// Such as "147 MB" or "3.4 GB".
std::string readable_size(uint64_t bytes);

/// A line on standard error that is drawn over and in the end erased. It shows only on a terminal.
class ProgressBar {
 public:
  ~ProgressBar() { erase(); }

  void draw(std::string_view task, double done, double total, std::string_view unit);
  void erase();

 private:
  bool drawn_ = false;
  Stopwatch since_drawn_;
};

/// Shows progress as a bar. Notices wait for `release`, so that a command which refuses its input prints one line only.
class TerminalReporter : public Reporter {
 public:
  void notice(std::string_view message) override;
  /// They are gathered into one line, which `release` prints.
  void lossy_defaults(std::span<const LossyDefault> defaults) override;
  void progress(std::string_view task, uint64_t done, uint64_t total) override;

  /// Leaves out the line of lossy defaults if an earlier run has printed the same one for this file or folder.
  void tell_lossy_defaults_once(const std::filesystem::path& model) { model_ = model; }
  /// Prints the waiting notices, and later ones as they come.
  void release();

 private:
  void print_lossy_defaults();

  std::vector<LossyDefault> lossy_;
  std::filesystem::path model_;
  std::vector<std::string> waiting_;
  bool released_ = false;
  ProgressBar bar_;
};

/// A download may take minutes, or wait for another, so its notices are printed at once. Where no bar can be drawn,
/// each file gets a line.
class DownloadReporter : public TerminalReporter {
 public:
  DownloadReporter() { release(); }

  void progress(std::string_view file, uint64_t done, uint64_t total) override;

 private:
  std::string file_;
};

}  // namespace lowbit

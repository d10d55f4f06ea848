#pragma once

#include <set>
#include <string>

#include "cli/terminal/terminal.h"
#include "lab/compare/findings.h"

namespace lowbit {

// What `compare` shows on a terminal.

/// A line for each finished row, and a bar for the work on one.
class StudyProgress : public StudyReporter {
 public:
  explicit StudyProgress(const Study& study) : study_(study) {}

  void notice(std::string_view message) override;
  void progress(std::string_view task, uint64_t done, uint64_t total) override;
  void start(size_t rows_to_measure, size_t rows_reused) override;
  void row_done(const MeasuredRow& row) override;

 private:
  const Study& study_;
  TerminalReporter notices_;
  std::set<std::string> said_;
  ProgressBar bar_;
  Stopwatch since_start_;
  size_t total_ = 0;
  size_t done_ = 0;
};

void print_findings(const Findings& findings);

}  // namespace lowbit

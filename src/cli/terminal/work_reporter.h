#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/stopwatch.h"
#include "cli/terminal/terminal.h"

namespace lowbit {

/// Counts the layers or tokens of quantizing, and estimates the time left: on a bar, or where none can be drawn, on a
/// line now and then.
class WorkReporter : public TerminalReporter {
 public:
  void progress(std::string_view task, uint64_t done, uint64_t total) override;

 private:
  std::string time_left(uint64_t done, uint64_t total) const;

  ProgressBar bar_;
  Stopwatch since_start_;
  Stopwatch since_line_;
};

}  // namespace lowbit

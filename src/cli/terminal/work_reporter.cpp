#include "cli/terminal/work_reporter.h"

#include <cmath>

#include <fmt/format.h>

#include "os/terminal.h"

namespace lowbit {

void WorkReporter::progress(std::string_view task, uint64_t done, uint64_t total) {
  constexpr double kSecondsPerLine = 10;
  const bool counts_layers = task == "calibrating" || task == "quantizing";
  if (!counts_layers && task != "writing" && task != "measuring") return TerminalReporter::progress(task, done, total);
  if (done == 0) {
    // Validation is over, so the held notices can be printed.
    release();
    since_start_ = since_line_ = {};
  }
  if (done == total) return bar_.erase();
  const std::string_view name = task == "writing" ? "writing a calibration text" : task;
  const char* unit = counts_layers ? "layers" : "tokens";
  const std::string status = done == 0 ? std::string(name) : fmt::format("{}, {} left", name, time_left(done, total));
  bar_.draw(status, static_cast<double>(done), static_cast<double>(total), unit);
  if (done > 0 && (done == 1 || since_line_.seconds() >= kSecondsPerLine) && !os::is_terminal(os::Stream::errors)) {
    print_notice(fmt::format("{}: {} of {} {}, {} left", name, done, total, unit, time_left(done, total)));
    since_line_ = {};
  }
}

std::string WorkReporter::time_left(uint64_t done, uint64_t total) const {
  const double seconds = since_start_.seconds() * static_cast<double>(total - done) / static_cast<double>(done);
  return seconds < 100 ? fmt::format("about {:.0f} s", std::ceil(seconds))
                       : fmt::format("about {:.0f} min", seconds / 60);
}

}  // namespace lowbit

#include "cli/commands/compare_output.h"

#include <fmt/format.h>

#include "lab/compare/summary.h"

namespace lowbit {

void StudyProgress::notice(std::string_view message) {
  if (!said_.emplace(message).second) return;
  bar_.erase();
  notices_.notice(message);
}

void StudyProgress::progress(std::string_view task, uint64_t done, uint64_t total) {
  if (done == total) return bar_.erase();
  bar_.draw(task, 100 * static_cast<double>(done) / static_cast<double>(total), 100, "%");
}

void StudyProgress::start(size_t rows_to_measure, size_t rows_reused) {
  total_ = rows_to_measure;
  notice(fmt::format("{} rows to measure and {} reused; results are kept in {}", rows_to_measure, rows_reused,
                     study_.results_folder().string()));
  notices_.release();
  since_start_ = {};
}

void StudyProgress::row_done(const MeasuredRow& row) {
  ++done_;
  const double minutes = since_start_.seconds() / 60 * static_cast<double>(total_ - done_) / static_cast<double>(done_);
  notice(fmt::format("measured {} of {}: {}{}", done_, total_, row.variant.name(),
                     minutes >= 1 ? fmt::format("; about {:.0f} min left", minutes) : ""));
}

void print_findings(const Findings& findings) {
  for (const std::string& note : study_notes(findings)) print_line(escape_controls(note));
  const auto show = [](TextTable table) {
    for (auto& line : table) {
      for (std::string& cell : line) cell = escape_controls(cell);
    }
    print_line();
    print_table(table);
  };
  show(cost_table(findings));
  show(quality_table(findings));
  if (!findings.study.tasks.empty()) show(task_table(findings));
  if (!findings.verdicts.empty()) show(verdict_table(findings));
}

}  // namespace lowbit

#include "lab/compare/summary.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/ranges.h>

#include "base/exact_math.h"
#include "base/names.h"

namespace lowbit {
namespace {

using TableCells = std::vector<std::string>;

template <class CellsOf>
TextTable table_by_setting(const Findings& findings, const TableCells& header, CellsOf cells_of) {
  TextTable table;
  const auto add = [&](TableCells line, const TableCells& rest) {
    line.insert(line.end(), rest.begin(), rest.end());
    table.push_back(std::move(line));
  };
  const auto add_row = [&](size_t row) { add({findings.figures[row].setting, findings.label(row)}, cells_of(row)); };
  add({"setting", "formats"}, header);
  add_row(0);
  for (const Setting& setting : findings.settings) std::ranges::for_each(setting.rows, add_row);
  return table;
}

/// With as many decimals as give the margin two digits. One block or item gives no margin.
std::string with_margin(const Estimate& estimate, const char* plus = "") {
  if (!std::isfinite(estimate.margin) || estimate.margin == 0) return fmt::format("{}{:.3g}", plus, estimate.mean);
  const int decimals = std::clamp(1 - static_cast<int>(std::floor(std::log10(estimate.margin))), 0, 9);
  return fmt::format("{}{:.{}f} +/- {:.{}f}", plus, estimate.mean, decimals, estimate.margin, decimals);
}

std::string percent_with_margin(const Estimate& estimate) {
  std::string mean = fmt::format("{:.1f}%", 100 * estimate.mean);
  if (!std::isfinite(estimate.margin) || estimate.margin == 0) return mean;
  return fmt::format("{} +/- {:.1f}", mean, 100 * estimate.margin);
}

std::string perplexity_change(const Estimate& loss_change) {
  const auto percent = [](double change) { return 100 * (exact::exp(change) - 1); };
  const int decimals = std::abs(percent(loss_change.mean)) < 100 ? 1 : 0;
  std::string mean = fmt::format("{:+.{}f}%", percent(loss_change.mean), decimals);
  if (!std::isfinite(loss_change.margin)) return mean;
  return fmt::format("{} ({:+.{}f} to {:+.{}f})", mean, percent(loss_change.low()), decimals,
                     percent(loss_change.high()), decimals);
}

/// Where a row stands in its setting, by KL.
std::string standing_of(const Findings& findings, size_t row) {
  const auto verdict = std::ranges::find(findings.verdicts, findings.figures[row].setting, &Verdict::setting);
  if (verdict == findings.verdicts.end()) return "-";
  if (row == verdict->leader) return verdict->front().size() == 1 ? "winner" : "no detectable winner";
  const Estimate& behind = std::ranges::find(verdict->gaps, row, &Verdict::Gap::row)->behind;
  return with_margin(behind, "+") + (behind.excludes_zero() ? "" : ", tied");
}

/// A warning if the rows' bits per weight differ by over a tenth, which makes the comparison unfair; else empty.
std::string size_caveat(const Findings& findings, const Verdict& verdict) {
  const auto bits_of = [&](size_t row) { return findings.rows[row].text->footprint.bits_per_weight; };
  std::vector<double> bits = {bits_of(verdict.leader)};
  for (const Verdict::Gap& gap : verdict.gaps) bits.push_back(bits_of(gap.row));
  const auto [least, most] = std::ranges::minmax(bits);
  return most > 1.1 * least ? fmt::format("; the rows have {:.2f} to {:.2f} bits per weight", least, most) : "";
}

std::string shared_formats_note(const Findings& findings) {
  const auto is_file = [](const auto& row) { return !row.variant.file.empty(); };
  const bool has_files = std::ranges::any_of(findings.rows, is_file);
  const auto last_made_here = std::find_if_not(findings.rows.rbegin(), findings.rows.rend(), is_file);
  const std::string& head = last_made_here->text->footprint.head_format;
  const bool holds_for_baseline =
      head == findings.rows.front().text->footprint.head_format && findings.study.shared.formats.tensors.empty();
  std::string note = fmt::format("{} row{} has the embedding and the head in {}, and the norms in f32",
                                 has_files ? "Files keep their own formats. Every other" : "Every",
                                 holds_for_baseline ? "" : " but the baseline", head);
  for (const auto& [pattern, format] : findings.study.shared.formats.tensors) {
    note += fmt::format("; matrices named '{}' in {}", pattern, lower_case(format));
  }
  return note + ". What a setting does not name is not rounded.";
}

}  // namespace

TextTable quality_table(const Findings& findings) {
  const TableCells header = {"KL", "KL behind the best", "same top token", "perplexity", "change"};
  return table_by_setting(findings, header, [&](size_t row) -> TableCells {
    const RowFigures& figures = findings.figures[row];
    const std::string perplexity = fmt::format("{:.{}f}", figures.perplexity, figures.perplexity < 1000 ? 3 : 0);
    if (row == 0) return {"0", "-", "100%", perplexity, "-"};
    return {with_margin(figures.kl), standing_of(findings, row), percent_with_margin(figures.agreement), perplexity,
            perplexity_change(figures.loss_change)};
  });
}

TextTable cost_table(const Findings& findings) {
  TableCells header = {"MB", "bits/weight", "KV KB/token"};
  if (findings.study.measures_speed) header.insert(header.end(), {"prefill/s", "decode/s"});
  header.insert(header.end(), {"SQNR W", "SQNR A", "SQNR K", "SQNR V"});
  return table_by_setting(findings, header, [&](size_t index) {
    const MeasuredRow& row = findings.rows[index];
    const Footprint& size = row.text->footprint;
    TableCells cells = {fmt::format("{:.1f}", static_cast<double>(size.bytes) / 1e6),
                        fmt::format("{:.2f}", size.bits_per_weight),
                        fmt::format("{:.1f}", size.kv_bytes_per_token / 1e3)};
    if (row.speed) {
      cells.insert(cells.end(), {fmt::format("{:.0f}", row.speed->prefill), fmt::format("{:.1f}", row.speed->decode)});
    }
    for (const LayerNoise& noise : row.text->noise) {
      const double sqnr = mean_sqnr_db(noise);
      const bool unmeasured = !row.variant.file.empty() && &noise == &row.text->noise[kWeightValues];
      cells.push_back(unmeasured ? "-" : std::isfinite(sqnr) ? fmt::format("{:.1f} dB", sqnr) : "exact");
    }
    return cells;
  });
}

TextTable task_table(const Findings& findings) {
  TableCells header;
  for (const PosedTask& task : findings.study.tasks) header.insert(header.end(), {task_title(task), "share kept"});
  return table_by_setting(findings, header, [&](size_t row) {
    TableCells cells;
    for (const TaskFigures& task : findings.figures[row].tasks) {
      cells.push_back(fmt::format("{:.1f}% ({:.1f} to {:.1f})", 100 * task.accuracy.mean,
                                  100 * task.accuracy_interval.low, 100 * task.accuracy_interval.high));
      cells.push_back(row != 0 && task.share ? percent_with_margin(*task.share) : "-");
    }
    return cells;
  });
}

TextTable verdict_table(const Findings& findings) {
  TextTable table = {{"among", "by", "verdict"}};
  const auto label_of = [&](size_t row) { return findings.label(row); };
  for (const Verdict& verdict : findings.verdicts) {
    const std::vector<size_t> front = verdict.front();
    const std::string outcome =
        front.size() == 1 ? fmt::format("{} wins; next is {}", label_of(verdict.leader), label_of(verdict.gaps[0].row))
                          : fmt::format("no detectable winner among {}", list_names(front, label_of));
    table.push_back(
        {verdict.method.empty() ? verdict.setting : fmt::format("{} with {}", verdict.setting, verdict.method),
         verdict.measure, outcome + size_caveat(findings, verdict)});
  }
  return table;
}

std::vector<std::string> study_notes(const Findings& findings) {
  const Study& study = findings.study;
  const size_t tokens = study.windows.scored_tokens();
  const size_t blocks = count_blocks(tokens);
  std::vector<std::string> notes = {
      fmt::format("{} on {} tokens of {}, in windows of {}.", study.model_name, tokens, study.text_name,
                  study.windows.windows.front().size()),
      shared_formats_note(findings),
      blocks > 1 ? fmt::format("Intervals are 95%, over {} blocks of about {} tokens; differences are paired.", blocks,
                               tokens / blocks)
                 : "The text is too short for intervals, so no row can win on it."};
  const auto runs_on_floats = [](const Variant& row) { return row.weights != "keep" && row.activations == "f32"; };
  if (study.measures_speed && std::ranges::any_of(study.variants, runs_on_floats)) {
    notes.emplace_back("Unrounded activations take the float kernels; --activations auto shows the usual speed.");
  }
  for (const PosedTask& task : study.tasks) {
    notes.push_back(fmt::format("{}: {} items, 0-shot, paired by item.", task_title(task), task.items.size()));
  }
  if (study.calibration) {
    notes.push_back(
        fmt::format("Calibrated on up to {} tokens of {}.", study.calibration->tokens, study.calibration->origin));
  }
  std::map<std::string, std::vector<std::string>> weights_by_notice;
  for (const MeasuredRow& row : findings.rows) {
    for (const std::string& notice : row.text->notices) {
      std::vector<std::string>& weights = weights_by_notice[notice];
      if (std::ranges::count(weights, row.variant.weights) == 0) weights.push_back(row.variant.weights);
    }
  }
  for (const auto& [notice, weights] : weights_by_notice) {
    notes.push_back(fmt::format("With weights in {}: {}.", list_names(weights), notice));
  }
  return notes;
}

}  // namespace lowbit

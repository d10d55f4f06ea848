#include "lab/compare/findings.h"

#include <algorithm>
#include <functional>
#include <utility>

#include <fmt/format.h>

#include "base/exact_math.h"

namespace lowbit {
namespace {

/// A format's bits per value, rounded down, so that 4.25 and 4.5 are both 4.
size_t bit_width(const std::string& name) {
  const Format& format = format_named(name == "auto" ? "int8" : name);
  return 8 * format.block_bytes / format.block_values;
}

std::string setting_of(const MeasuredRow& row) {
  const Variant& variant = row.variant;
  if (!variant.file.empty()) return "files";
  const auto part = [](const char* letters, const std::string& format) {
    return format == "f32" ? "" : fmt::format("{}{}", letters, bit_width(format));
  };
  std::string name = variant.weights == "keep" ? "" : fmt::format("W{}", bit_width(row.text->footprint.weight_format));
  name += part("A", variant.activations);
  name += bit_width(variant.keys) == bit_width(variant.values) ? part("KV", variant.keys)
                                                               : part("K", variant.keys) + part("V", variant.values);
  name += part("Q", variant.queries);
  return name.empty() ? "none" : name;
}

/// Estimates the ratio of two means over the same items, by the delta method.
std::optional<Estimate> estimate_share(std::span<const double> part, std::span<const double> whole) {
  const double base = estimate_mean(whole).mean;
  if (base == 0) return std::nullopt;
  const double ratio = estimate_mean(part).mean / base;
  std::vector<double> linearized(part.size());
  for (size_t i = 0; i < part.size(); ++i) linearized[i] = ratio + (part[i] - ratio * whole[i]) / base;
  return estimate_mean(linearized);
}

RowFigures figures_of(const MeasuredRow& row, const MeasuredRow& baseline) {
  const TextResult& text = *row.text;
  RowFigures figures{&row == &baseline ? "baseline" : setting_of(row), estimate_mean(text.kl),
                     estimate_mean(text.agreement), exact::exp(estimate_mean(text.loss).mean),
                     estimate_paired_difference(text.loss, baseline.text->loss)};
  // Rounding can take the divergence of nearly equal models below zero.
  figures.kl.mean = std::max(figures.kl.mean, 0.0);
  for (size_t i = 0; i < row.tasks.size(); ++i) {
    const std::vector<double>& ours = row.tasks[i]->correct;
    const std::vector<double>& theirs = baseline.tasks[i]->correct;
    figures.tasks.push_back({estimate_mean(ours), wilson_interval(ours), estimate_paired_difference(ours, theirs),
                             estimate_share(ours, theirs)});
  }
  return figures;
}

struct JudgedMeasure {
  std::string name;
  bool is_accuracy;  ///< Then each value is 0 or 1, and higher is better.
  std::function<std::span<const double>(size_t row)> sample_of;
};

std::vector<JudgedMeasure> judged_measures(const Findings& findings) {
  const std::vector<MeasuredRow>& rows = findings.rows;
  std::vector<JudgedMeasure> measures = {
      {"KL", false, [&](size_t row) { return std::span(rows[row].text->kl); }},
      {"perplexity", false, [&](size_t row) { return std::span(rows[row].text->loss); }}};
  for (size_t i = 0; i < findings.study.tasks.size(); ++i) {
    measures.push_back({"accuracy on " + task_title(findings.study.tasks[i]), true,
                        [&rows, i](size_t row) { return std::span(rows[row].tasks[i]->correct); }});
  }
  return measures;
}

Verdict judge(const Setting& group, const std::string& method, const JudgedMeasure& measure) {
  std::vector<size_t> ranked = group.rows;
  std::ranges::sort(ranked, {}, [&](size_t row) {
    return std::pair(estimate_mean(measure.sample_of(row)).mean * (measure.is_accuracy ? -1 : 1), row);
  });
  Verdict verdict{group.name, method, measure.name, ranked.front()};
  const std::span<const double> best = measure.sample_of(verdict.leader);
  for (const size_t row : std::span(ranked).subspan(1)) {
    const std::span<const double> other = measure.sample_of(row);
    verdict.gaps.push_back(measure.is_accuracy
                               ? Verdict::Gap{row, estimate_paired_difference(best, other), sign_test(best, other)}
                               : Verdict::Gap{row, estimate_paired_difference(other, best)});
  }
  return verdict;
}

void add_to_group(std::vector<Setting>& groups, const std::string& name, size_t row) {
  const auto found = std::ranges::find(groups, name, &Setting::name);
  (found != groups.end() ? *found : groups.emplace_back(Setting{name})).rows.push_back(row);
}

}  // namespace

std::vector<size_t> Verdict::front() const {
  std::vector<size_t> rows = {leader};
  for (const Gap& gap : gaps) {
    if (!gap.is_detectable()) rows.push_back(gap.row);
  }
  return rows;
}

Findings::Findings(const Study& of_study, std::vector<MeasuredRow> measured)
    : study(of_study), rows(std::move(measured)) {
  for (const MeasuredRow& row : rows) figures.push_back(figures_of(row, rows.front()));
  for (size_t row = 1; row < rows.size(); ++row) add_to_group(settings, figures[row].setting, row);

  const std::vector<JudgedMeasure> measures = judged_measures(*this);
  const auto judge_all = [&](const Setting& group, const std::string& method) {
    if (group.rows.size() < 2) return;
    for (const JudgedMeasure& measure : measures) verdicts.push_back(judge(group, method, measure));
  };
  for (const Setting& setting : settings) {
    judge_all(setting, "");
    std::vector<Setting> by_method;
    for (const size_t row : setting.rows) add_to_group(by_method, rows[row].variant.method, row);
    if (by_method.size() == 1) continue;
    for (const Setting& alike : by_method) judge_all({setting.name, alike.rows}, alike.name);
  }
}

std::string Findings::label(size_t row) const {
  const Variant& asked = rows[row].variant;
  Variant ran = asked;
  if (asked.weights != "keep") ran.weights = rows[row].text->footprint.weight_format;
  return ran == asked ? asked.label() : fmt::format("{} (for {})", ran.label(), asked.weights);
}

std::string task_title(const PosedTask& task) {
  return std::filesystem::path(task.name).stem().string();
}

}  // namespace lowbit

#include "lab/compare/plots.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "lab/compare/chart.h"

namespace lowbit {
namespace {

constexpr double kPageWidth = 1040;
constexpr double kPanelWidth = 510;
constexpr double kPanelHeight = 240;

std::string side_by_side(const std::string& charts) {
  return fmt::format("<div class=\"charts\">\n{}</div>\n", charts);
}

std::string row_hint(const Findings& findings, size_t row) {
  return fmt::format("{}: KL {:.3g}", findings.rows[row].variant.name(), findings.figures[row].kl.mean);
}

std::vector<size_t> best_first(const Findings& findings, std::vector<size_t> rows) {
  std::ranges::sort(rows, {}, [&](size_t row) { return std::pair(findings.figures[row].kl.mean, row); });
  return rows;
}

std::string interval_chart(const Findings& findings, const Setting& setting, size_t series) {
  std::vector<size_t> rows = best_first(findings, setting.rows);
  std::ranges::reverse(rows);
  const auto count = static_cast<double>(rows.size());
  ChartAxis names{.title = "", .low = -0.6, .high = count - 0.4};
  std::vector<double> ends;
  for (const size_t row : rows) {
    const Estimate& kl = findings.figures[row].kl;
    names.categories.push_back(findings.label(row));
    ends.insert(ends.end(), {kl.low(), kl.mean, kl.high()});
  }
  Chart chart(setting.name, ChartAxis::around("KL (nats)", ends, true), names, 400, 76 + 20 * count);
  for (size_t i = 0; i < rows.size(); ++i) {
    const Estimate& kl = findings.figures[rows[i]].kl;
    const auto y = static_cast<double>(i);
    chart.line(std::array{ChartPoint{kl.low(), y}, ChartPoint{kl.high(), y}}, series, row_hint(findings, rows[i]));
    chart.dot({kl.mean, y}, series, row_hint(findings, rows[i]));
  }
  return chart.svg();
}

/// Empty if no row of the setting rounds this kind of value.
std::string noise_chart(const Findings& findings, const Setting& setting, size_t kind) {
  std::vector<std::vector<ChartPoint>> lines;
  std::vector<double> levels;
  for (const size_t row : setting.rows) {
    std::vector<ChartPoint>& line = lines.emplace_back();
    for (const std::vector<Noise>& layer : findings.rows[row].text->noise[kind]) {
      levels.push_back(mean_sqnr_db({&layer, 1}));
      line.push_back({static_cast<double>(line.size()), levels.back()});
    }
  }
  if (std::ranges::none_of(levels, [](double level) { return std::isfinite(level); })) return "";
  const ChartAxis layers{
      .title = "layer", .low = -0.5, .high = static_cast<double>(lines.front().size()) - 0.5, .whole_ticks = true};
  Chart chart(fmt::format("{}: {}", setting.name, kValueKindNames[kind]), layers,
              ChartAxis::around("SQNR (dB)", levels), kPanelWidth, kPanelHeight);
  for (size_t i = 0; i < lines.size(); ++i) chart.line(lines[i], i, findings.rows[setting.rows[i]].variant.name());
  return chart.svg();
}

std::string distribution_chart(const Histogram& histogram, size_t kind) {
  constexpr double kBinWidth = 2 * Histogram::kRange / Histogram::kBins;
  constexpr double kLeastShare = 1e-7;
  Chart chart(fmt::format("{}, peaking at {:.1f}", kValueKindNames[kind], histogram.peak),
              {"value / root mean square of its row", -Histogram::kRange, Histogram::kRange},
              {"share of values", kLeastShare, 1, true}, kPanelWidth, kPanelHeight);
  const double total = std::accumulate(histogram.counts.begin(), histogram.counts.end(), 0.0);
  std::vector<ChartPoint> gaussian;
  for (size_t bin = 0; bin < Histogram::kBins; ++bin) {
    const double left = static_cast<double>(bin) * kBinWidth - Histogram::kRange;
    const double right = left + kBinWidth;
    if (histogram.counts[bin] != 0) chart.bar(left, right, static_cast<double>(histogram.counts[bin]) / total, kind);
    const double share = (std::erf(right / std::numbers::sqrt2) - std::erf(left / std::numbers::sqrt2)) / 2;
    if (share >= kLeastShare) gaussian.push_back({(left + right) / 2, share});
  }
  chart.guide(gaussian);
  return chart.svg();
}

}  // namespace

std::string plot_quality_against_size(const Findings& findings) {
  std::vector<size_t> rows;
  std::vector<double> sizes;
  std::vector<double> divergences;
  const auto point_of = [&](size_t row) {
    return ChartPoint{static_cast<double>(findings.rows[row].text->footprint.bytes) / 1e6,
                      findings.figures[row].kl.mean};
  };
  for (size_t row = 1; row < findings.rows.size(); ++row) {
    rows.push_back(row);
    sizes.push_back(point_of(row).x);
    divergences.push_back(point_of(row).y);
  }
  Chart chart("Lower and further left is better", ChartAxis::around("size of the model (MB)", sizes),
              ChartAxis::around("KL (nats)", divergences, true), kPageWidth, 460);
  std::vector<std::string> names;
  for (const Setting& setting : findings.settings) {
    for (const size_t row : setting.rows) chart.dot(point_of(row), names.size(), row_hint(findings, row));
    names.push_back(setting.name);
  }
  for (const size_t row : best_first(findings, rows)) {
    const bool is_file = !findings.rows[row].variant.file.empty();
    chart.label(point_of(row), is_file ? findings.label(row)
                                       : fmt::format("{} {}", findings.figures[row].setting, findings.label(row)));
  }
  return Chart::legend(names) + side_by_side(chart.svg());
}

std::string plot_intervals(const Findings& findings) {
  std::string charts;
  for (size_t i = 0; i < findings.settings.size(); ++i) charts += interval_chart(findings, findings.settings[i], i);
  return side_by_side(charts);
}

std::string plot_noise_by_layer(const Findings& findings) {
  std::string html;
  for (const Setting& setting : findings.settings) {
    std::string charts;
    for (size_t kind = 0; kind < kValueKindNames.size(); ++kind) charts += noise_chart(findings, setting, kind);
    if (charts.empty()) continue;
    std::vector<std::string> names;
    names.reserve(setting.rows.size());
    for (const size_t row : setting.rows) names.push_back(findings.label(row));
    html += fmt::format("<h3>{}</h3>\n{}{}", escape_markup(setting.name), Chart::legend(names), side_by_side(charts));
  }
  return html;
}

std::string plot_distributions(const Findings& findings) {
  const ByValueKind<Histogram>& histograms = findings.rows.front().text->histograms;
  std::string charts;
  for (size_t kind = 0; kind < histograms.size(); ++kind) charts += distribution_chart(histograms[kind], kind);
  return side_by_side(charts);
}

}  // namespace lowbit

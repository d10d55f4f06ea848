#include "lab/compare/report.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "lab/compare/activation_probe.h"
#include "lab/compare/chart.h"
#include "lab/compare/plots.h"
#include "lab/compare/summary.h"
#include "lab/compare/weight_sample.h"

namespace lowbit {
namespace {

/// The series' colors, and the charts' greys, stand out from both backgrounds.
constexpr std::string_view kStyleSheet = R"(
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1040px; margin: 2em auto; padding: 0 1em;
       color: #1c2026; background: #fff }
@media (prefers-color-scheme: dark) { body { color: #e2e5ea; background: #15181d } }
h1 { font-size: 1.6em; overflow-wrap: anywhere }
h2 { font-size: 1.2em; margin: 2em 0 .3em }
h3 { font-size: 1em; margin: 1.5em 0 0 }
p, dd, li { max-width: 52em; overflow-wrap: anywhere }
dt { font-weight: 600; margin-top: .6em }
dd { margin: 0 }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .2em .7em; text-align: left; vertical-align: top }
.figures td { white-space: nowrap }
.figures :is(th, td):nth-child(n+3) { text-align: right }
tr.first td { border-top: 1px solid #8886 }
tr.winner { font-weight: 600; background: #1a9e7722 }
tr:hover { background: #8882 }
.charts { display: flex; flex-wrap: wrap; gap: 12px 20px; align-items: flex-start }
.charts svg { max-width: 100%; height: auto }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.2em; max-width: none; margin: .4em 0; padding: 0; list-style: none;
          font-size: 13px }
text { fill: currentColor; font: 11.5px system-ui, sans-serif }
.title { font-size: 13px; font-weight: 600 }
.tick { opacity: .75 }
.grid { stroke: #888; stroke-opacity: .25 }
.pointer { stroke: #888 }
.guide { fill: none; stroke: currentColor; stroke-dasharray: 3 3 }
.line { fill: none; stroke: currentColor; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round }
.line:hover { stroke-width: 4 }
.dot, .bar { fill: currentColor }
.bar { opacity: .7 }
.s0 { color: #2f7fd6 } .s1 { color: #e0701a } .s2 { color: #1a9e77 } .s3 { color: #d6457f }
.s4 { color: #8e6bd8 } .s5 { color: #b09300 } .s6 { color: #22a7bd } .s7 { color: #8a8a8a }
.d1 { stroke-dasharray: 7 5 } .d2 { stroke-dasharray: 1 4 } .d3 { stroke-dasharray: 8 4 1 4 }
)";

/// Consecutive lines with the same first cell form a group, which shows that cell only once.
std::string html_table(const TextTable& table, std::string_view kind = "figures") {
  std::string html = fmt::format("<div class=\"scroll\"><table class=\"{}\">\n<tr>", kind);
  for (const std::string& cell : table.front()) html += fmt::format("<th>{}</th>", escape_markup(cell));
  html += "</tr>\n";
  for (size_t line = 1; line < table.size(); ++line) {
    const bool is_first = table[line].front() != table[line - 1].front();
    const bool has_won = std::ranges::count(table[line], "winner") != 0;
    html += fmt::format("<tr class=\"{}{}\">", is_first ? "first" : "", has_won ? " winner" : "");
    for (size_t i = 0; i < table[line].size(); ++i) {
      std::string cell = i != 0 || is_first ? escape_markup(table[line][i]) : "";
      if (const size_t at = cell.find(" +/- "); at != std::string::npos) cell.replace(at, 5, " &#177; ");
      html += fmt::format("<td>{}</td>", cell);
    }
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::string html_section(std::string_view title, std::string_view lead, const std::string& body) {
  return fmt::format("<h2>{}</h2>\n<p>{}</p>\n{}", title, lead, body);
}

std::string html_method() {
  const std::pair<const char*, std::string> terms[] = {
      {"Baseline", "The weights as the checkpoint has them, with activations and the KV cache in f32."},
      {"KL",
       "The mean over tokens of KL(baseline &#8214; row), in nats. Each window starts from an empty cache, and all "
       "its tokens but the first are scored."},
      {"Intervals",
       "Student's t over blocks of consecutive tokens, since neighbouring tokens err together; for tasks, "
       "over items, with Wilson's interval for an accuracy and an exact sign test for a winner. They cover the choice "
       "of passages like these, not other kinds of text, other models or "
       "other calibration data, and are not widened for the number of comparisons."},
      {"SQNR of weights",
       fmt::format("The energy of {} evenly spaced rows of each matrix over that of their error, with any low-rank "
                   "branch added back. After smoothing, the signal is the smoothed weights. GPTQ accepts a larger "
                   "error in the weights for a smaller one in their products, so it lowers this figure.",
                   WeightSample::kRowsPerMatrix)},
      {"SQNR of activations, keys and values",
       fmt::format("The same, for about {} evenly spaced tokens of the row's own run, just before and after they are "
                   "rounded. It leaves out the error that they bring from earlier layers. A layer's figure, and a "
                   "row's, is the mean in dB over the matrices or inputs that are not exact.",
                   ActivationProbe::kTokens)},
      {"Speed",
       fmt::format("Tokens a second, as the median of {} runs of a prompt of {} tokens and of {} steps from an "
                   "empty cache. It is a rough guide, and has no interval.",
                   kStudySpeed.repeats, kStudySpeed.prompt, kStudySpeed.generate)}};
  std::string html = "<h2>Method</h2>\n<dl>\n";
  for (const auto& [term, meaning] : terms) html += fmt::format("<dt>{}</dt><dd>{}</dd>\n", term, meaning);
  return html + "</dl>\n";
}

std::string html_tables(const Findings& findings) {
  std::string html;
  if (!findings.verdicts.empty()) {
    html += html_section("Verdicts",
                         "Rows compete with those of the same bit widths. One wins only if its paired 95% interval "
                         "against every other excludes zero.",
                         html_table(verdict_table(findings), "words"));
  }
  html += html_section("Quality",
                       "A setting gives the bits of the weights (W), activations (A), keys (K), values (V) and queries "
                       "(Q). Formats are in that order, or named once if they are all alike.",
                       html_table(quality_table(findings)));
  if (!findings.study.tasks.empty()) {
    html += html_section("Tasks", "Accuracy, and the share of the baseline's that a row keeps.",
                         html_table(task_table(findings)));
  }
  return html + html_section("Size, speed and noise",
                             "Bits per weight are those of the layers' matrices, with scales and low-rank branches.",
                             html_table(cost_table(findings)));
}

std::string html_plots(const Findings& findings) {
  return html_section("Quality against size", "A point without a label shows its name under the pointer.",
                      plot_quality_against_size(findings)) +
         html_section(
             "KL by setting",
             "Each row's own 95% interval. Paired ones are narrower, so rows that overlap here may still differ.",
             plot_intervals(findings)) +
         html_section("SQNR by layer", "Higher is better; a bit is worth about 6 dB.", plot_noise_by_layer(findings)) +
         html_section("Value distributions",
                      "In the baseline, over all layers. The dashes are a Gaussian: what lies outside them is the "
                      "outliers that a format must span. The outermost bars include all that is beyond.",
                      plot_distributions(findings));
}

}  // namespace

std::string html_report(const Findings& findings) {
  std::string notes;
  for (const std::string& note : study_notes(findings)) notes += fmt::format("<li>{}</li>\n", escape_markup(note));
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Number formats on {0}</title>
<style>{1}</style>
</head>
<body>
<h1>Number formats on {0}</h1>
<ul>
{2}</ul>
{3}{4}{5}<p>Measured by lowbit {6}.</p>
</body>
</html>
)",
                     escape_markup(findings.study.model_name), kStyleSheet, notes, html_tables(findings),
                     html_plots(findings), html_method(), escape_markup(findings.study.release));
}

}  // namespace lowbit

#pragma once

#include <string>
#include <vector>

#include "io/json.h"
#include "lab/compare/findings.h"

// The findings in words and figures, for the terminal and the report alike. Names are in them as they came, so whoever
// shows them escapes them.
namespace lowbit {

/// Its first line is the header.
using TextTable = std::vector<std::vector<std::string>>;

/// These have the baseline, and then the rows setting by setting.
TextTable quality_table(const Findings& findings);
TextTable cost_table(const Findings& findings);
TextTable task_table(const Findings& findings);

TextTable verdict_table(const Findings& findings);

/// What was measured, what every row shares, and what befell single rows: a sentence or two each.
std::vector<std::string> study_notes(const Findings& findings);

Json findings_json(const Findings& findings);

}  // namespace lowbit

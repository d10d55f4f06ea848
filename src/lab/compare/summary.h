#pragma once

#include <string>
#include <vector>

#include "io/json.h"
#include "lab/compare/findings.h"

// The findings as tables and sentences, for both the terminal and the report. Names are not escaped; callers that show
// them must do that.
namespace lowbit {

/// Its first line is the header.
using TextTable = std::vector<std::vector<std::string>>;

/// The tables list the baseline first, and then the rows by setting.
TextTable quality_table(const Findings& findings);
TextTable cost_table(const Findings& findings);
TextTable task_table(const Findings& findings);

TextTable verdict_table(const Findings& findings);

/// Notes of a sentence or two: what was measured, what all rows share, and notices about single rows.
std::vector<std::string> study_notes(const Findings& findings);

Json findings_json(const Findings& findings);

}  // namespace lowbit

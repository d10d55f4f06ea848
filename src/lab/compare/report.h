#pragma once

#include <string>

#include "lab/compare/findings.h"

namespace lowbit {

/// A self-contained HTML page without scripts. All names are escaped.
std::string html_report(const Findings& findings);

}  // namespace lowbit

#pragma once

#include <string>

#include "lab/compare/findings.h"

namespace lowbit {

/// One page that needs no script and no other file. Every name in it is text.
std::string html_report(const Findings& findings);

}  // namespace lowbit

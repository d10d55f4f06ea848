#pragma once

#include <string>

#include "lab/compare/findings.h"

// The report's figures, as HTML.
namespace lowbit {

std::string plot_quality_against_size(const Findings& findings);
/// Each row's KL with its interval, a chart for each setting.
std::string plot_intervals(const Findings& findings);
std::string plot_noise_by_layer(const Findings& findings);
std::string plot_distributions(const Findings& findings);

}  // namespace lowbit

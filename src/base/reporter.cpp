#include "base/reporter.h"

#include <fmt/format.h>

namespace lowbit {

std::string describe(std::span<const LossyDefault> defaults) {
  std::string roundings;
  std::string remedies;
  for (const LossyDefault& one : defaults) {
    const char* separator = &one == &defaults.front() ? "" : &one == &defaults.back() ? " and " : ", ";
    roundings += fmt::format("{}{} to {}", separator, one.subject, one.format);
    if (remedies.find(one.remedy) == std::string::npos) remedies += ' ' + one.remedy;
  }
  return fmt::format("rounding {};{} avoids that", roundings, remedies);
}

}  // namespace lowbit

#pragma once

#include <span>
#include <string>
#include <string_view>

namespace lowbit {

/// How one kernel, or the built-in model, has fared on one instruction set.
struct Check {
  std::string_view isa;
  std::string subject;
  std::string fault{};  ///< Where it went wrong; empty if it did not.

  bool passed() const { return fault.empty(); }
};

/// Names the first place where the bits of two tables of one size differ; empty if there is none.
std::string first_difference(std::span<const float> actual, std::span<const float> expected, size_t columns);

}  // namespace lowbit

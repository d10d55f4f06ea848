#pragma once

#include <span>
#include <string>
#include <string_view>

namespace lowbit {

/// The result of checking one kernel, or the built-in model, on one instruction set.
struct Check {
  std::string_view isa;
  std::string subject;
  std::string fault{};  ///< What went wrong; empty if the check passed.

  bool passed() const { return fault.empty(); }
};

/// Names the first place where the bits of two tables of one size differ; empty if there is none.
std::string first_difference(std::span<const float> actual, std::span<const float> expected, size_t columns);

}  // namespace lowbit

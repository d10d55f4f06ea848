#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lab/selftest/kernel_checks.h"

namespace lowbit {

struct IsaVerdict {
  std::string_view isa;
  size_t passed = 0;
  std::vector<std::string> failures{};  ///< A line for each check that failed.
  std::string model_hash{};
};

struct SkippedIsa {
  std::string_view isa;
  std::string_view reason;
};

struct SelfTestResult {
  std::vector<IsaVerdict> verdicts;
  std::vector<SkippedIsa> skipped;  ///< The other instruction sets of this build.

  size_t passed() const;
  std::vector<std::string> failures() const;
};

/// Compares each kernel of `isas`, which this CPU must support, with the portable one, and the hash of TinyModel's
/// logits on each with `known_hash`.
SelfTestResult run_selftest(IsaList isas, std::string_view known_hash, ThreadPool& pool);

}  // namespace lowbit

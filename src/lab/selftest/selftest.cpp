#include "lab/selftest/selftest.h"

#include <algorithm>

#include <fmt/format.h>

#include "lab/selftest/tiny_model.h"

namespace lowbit {
namespace {

std::vector<SkippedIsa> isas_left_out(IsaList tested) {
  std::vector<SkippedIsa> skipped;
  for (const Isa& isa : built_isas()) {
    if (std::ranges::count(tested, isa.name, &Isa::name) > 0) continue;
    skipped.push_back({isa.name, isa.is_supported() ? "not asked for" : isa.obstacle});
  }
  return skipped;
}

void record(const Check& check, IsaVerdict& verdict) {
  if (check.passed()) {
    ++verdict.passed;
  } else {
    verdict.failures.push_back(fmt::format("{} {}: {}", check.isa, check.subject, check.fault));
  }
}

}  // namespace

size_t SelfTestResult::passed() const {
  size_t count = 0;
  for (const IsaVerdict& verdict : verdicts) count += verdict.passed;
  return count;
}

std::vector<std::string> SelfTestResult::failures() const {
  std::vector<std::string> all;
  for (const IsaVerdict& verdict : verdicts) all.insert(all.end(), verdict.failures.begin(), verdict.failures.end());
  return all;
}

SelfTestResult run_selftest(IsaList isas, std::string_view known_hash, ThreadPool& pool) {
  SelfTestResult result{.verdicts = {}, .skipped = isas_left_out(isas)};
  for (const Isa* isa : isas) result.verdicts.push_back({isa->name});

  for (const auto check_kernels : {check_matmuls, check_caches, check_packed_caches, check_rows}) {
    for (const Check& check : check_kernels(isas, pool)) {
      record(check, *std::ranges::find(result.verdicts, check.isa, &IsaVerdict::isa));
    }
  }

  const TinyModel model;
  for (IsaVerdict& verdict : result.verdicts) {
    const std::string& hash = verdict.model_hash = model.logits_hash(verdict.isa, pool);
    const std::string fault = hash == known_hash ? "" : fmt::format("its hash is {}, not {}", hash, known_hash);
    record({verdict.isa, "on the built-in model", fault}, verdict);
  }
  return result;
}

}  // namespace lowbit

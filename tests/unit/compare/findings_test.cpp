#include "lab/compare/findings.h"

#include <algorithm>
#include <vector>

#include <gtest/gtest.h>

namespace lowbit {
namespace {

MeasuredRow row_with_correct(const char* weights, size_t count) {
  TextResult text;
  text.footprint.weight_format = weights;
  text.kl = text.loss = text.agreement = {1, 1};
  TaskResult task{std::vector<double>(200), {}};
  std::fill_n(task.correct.begin(), count, 1);
  return {.variant = {.weights = weights}, .text = text, .tasks = {task}};
}

TEST(Findings, ATaskIsWonOnlyByTheSignTest) {
  Study study;
  study.tasks.resize(1);
  for (const size_t lead : {4, 5, 6}) {
    const Findings findings(
        study, {row_with_correct("keep", 120), row_with_correct("hif4", 100 + lead), row_with_correct("mxfp4", 100)});
    const Verdict& verdict = findings.verdicts.back();
    EXPECT_TRUE(verdict.gaps[0].behind.excludes_zero());
    EXPECT_EQ(verdict.front().size(), lead < 6 ? 2U : 1U) << lead;
  }
}

}  // namespace
}  // namespace lowbit

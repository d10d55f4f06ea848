#include <map>
#include <span>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "io/checkpoint.h"
#include "lab/quantize/calibration.h"
#include "lab/quantize/trial_tiles.h"
#include "model/context.h"
#include "unit/model/family_folder.h"

namespace lowbit {
namespace {

/// By site, every token's values in turn.
using SiteValues = std::map<std::pair<Site::Kind, size_t>, std::vector<float>>;

Observer recorder(SiteValues& seen) {
  return [&seen](const Site& site, const Matrix& rows) {
    std::vector<float>& values = seen[{site.kind, site.index}];
    for (size_t row = 0; row < rows.rows; ++row) values.insert(values.end(), rows[row], rows[row] + rows.columns);
  };
}

SiteValues seen_in_a_context(const Checkpoint& checkpoint, const CalibrationTokens& tokens, ThreadPool& pool) {
  Reporter silent;
  const Model model(checkpoint, {.weights = "int8-g32", .head = "keep"}, pool, silent);
  SiteValues seen;
  const auto record_inputs = [&](const Site& site, const Matrix& rows) {
    if (site.kind == Site::Kind::input) recorder(seen)(site, rows);
  };
  Context context(model, pool, {.length = tokens.context, .kv = "f32", .observer = record_inputs});
  std::vector<Row> rows(tokens.ids.size());
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = {i / tokens.window, i % tokens.window, tokens.ids[i], true};
  context.step(rows);
  return seen;
}

/// As GPTQ goes: each operation gets its tiles only once its input has been collected.
SiteValues seen_by_calibration(const Checkpoint& checkpoint, const CalibrationTokens& tokens, ThreadPool& pool) {
  Reporter silent;
  const ModelPlan plan = plan_model(checkpoint, {.weights = "keep"}, pool, silent);
  const ModelReader reader(checkpoint, plan, {isa_named(""), pool});
  SiteValues seen;
  CalibrationPass pass(reader, tokens);
  for_each_block(reader, "", silent, [&](FloatBlock& block) {
    TrialTiles tiles(reader.compute());
    for (const std::span<FloatProjections> operation : block.operations()) {
      const std::vector<Floats> inputs = pass.collect_inputs(block.index, operation[0].entry.index, operation.size());
      for (size_t i = 0; i < operation.size(); ++i) {
        const FloatProjections& each = operation[i];
        if (inputs[i].rows != 0) recorder(seen)({Site::Kind::input, each.entry.index}, inputs[i]);
        for (const FloatMatrix& matrix : each.matrices)
          tiles.lend(each, matrix, tiles.pack_fine(matrix, each.entry.is_exact));
      }
    }
    pass.run_block(block.index);
  });
  return seen;
}

TEST(CalibrationPass, CollectsTheInputsThatAContextComputesInEveryFamily) {
  CalibrationTokens tokens{.ids = {}, .window = 70, .context = 70};
  for (size_t i = 0; i < 90; ++i) tokens.ids.push_back(static_cast<Token>((i * i + i / 3) % FamilyFolder::kVocabulary));
  ThreadPool pool(2);
  for (const char* settings : kFamilySettings) {
    SCOPED_TRACE(settings);
    const FamilyFolder folder(settings);
    const Checkpoint checkpoint(folder.path());
    const SiteValues expected = seen_in_a_context(checkpoint, tokens, pool);
    EXPECT_GE(expected.size(), 8U);
    EXPECT_TRUE(seen_by_calibration(checkpoint, tokens, pool) == expected);
  }
}

}  // namespace

}  // namespace lowbit

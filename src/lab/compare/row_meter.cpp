#include "lab/compare/row_meter.h"

#include <utility>

#include "lab/compare/activation_probe.h"
#include "lab/compare/footprint.h"
#include "lab/eval/scorer.h"
#include "lab/eval/statistics.h"
#include "lab/eval/tasks.h"
#include "text/model_defaults.h"

namespace lowbit {

RowMeter::RowMeter(const Study& study, const Checkpoint& checkpoint, const Tokenizer& tokenizer, ThreadPool& pool,
                   Reporter& reporter)
    : study_(study), checkpoint_(checkpoint), tokenizer_(tokenizer), pool_(pool), reporter_(reporter) {}

ContextOptions RowMeter::context_options(const Variant& variant, size_t length) const {
  return {.length = length,
          .batch = study_.batch,
          .kv = variant.keys + ',' + variant.values,
          .queries = variant.queries,
          .rotate_keys = variant.rotates_keys};
}

TextResult RowMeter::measure_text(const Model& model, const Variant& variant) {
  const size_t tokens = study_.windows.scored_tokens();
  const bool is_baseline = !baseline_logits_;
  TextResult result;
  if (is_baseline) {
    baseline_logits_.emplace(study_.cache, tokens * model.spec().vocabulary);
    result.histograms[kWeightValues] = baseline_weights_.emplace(model, pool_).histogram();
  }
  // A file may have been smoothed in any way, or have its heads in another order.
  if (variant.file.empty())
    result.noise[kWeightValues] = baseline_weights_->noise_of(model, Methods::named(variant.method).smooth(), pool_);

  ContextOptions options = context_options(variant, study_.windows.windows.front().size());
  const CacheFormats cache = CacheFormats::named(options.kv, options.queries, options.rotate_keys);
  result.footprint = footprint_of(model, cache);
  ActivationProbe probe(model, cache, tokens, is_baseline, pool_, result);
  options.observer = [&](const Site& site, const Matrix& rows) { probe.observe(site, rows); };
  Context context(model, pool_, options);
  score_text(context, is_baseline, result);
  return result;
}

void RowMeter::score_text(Context& context, bool is_baseline, TextResult& result) {
  Scorer scorer(context.model().spec().vocabulary, pool_);
  std::vector<double> kl;
  std::vector<double> loss;
  std::vector<double> agreement;
  baseline_logits_->rewind();
  predict(study_.windows, context, [&](const Predictions& step) {
    if (is_baseline) baseline_logits_->append(step.logits);
    const auto baseline = is_baseline ? step.logits : baseline_logits_->read(step.logits.size());
    for (const Scorer::Score& score : scorer.add(step.targets, step.logits, baseline)) {
      kl.push_back(score.kl);
      loss.push_back(score.loss);
      agreement.push_back(static_cast<double>(score.agreements));
    }
    reporter_.progress("scoring the text", loss.size(), study_.windows.scored_tokens());
  });
  result.kl = block_values(kl);
  result.loss = block_values(loss);
  result.agreement = block_values(agreement);
}

SpeedResult RowMeter::measure_speed(const Model& model, const Variant& variant) const {
  Context context(model, pool_, context_options(variant, kStudySpeed.prompt));
  const SpeedSamples samples = lowbit::measure_speed(context, kStudySpeed);
  return {median(samples.prefill), median(samples.decode)};
}

TaskResult RowMeter::measure_task(const Model& model, const Variant& variant, const PosedTask& task) const {
  TaskRunOptions options{.progress = [&](size_t done, size_t total) { reporter_.progress(task.name, done, total); }};
  if (task.form == TaskForm::exact) options.stop_tokens = model_defaults(checkpoint_, tokenizer_).stop_tokens;
  Context context(model, pool_, context_options(variant, 0));
  TaskScores scores = run_task(task, context, tokenizer_, reporter_, options);
  return {std::move(scores.correct), std::move(scores.correct_norm)};
}

}  // namespace lowbit

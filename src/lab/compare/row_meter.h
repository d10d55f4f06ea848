#pragma once

#include <optional>

#include "lab/compare/logits_file.h"
#include "lab/compare/study.h"
#include "lab/compare/weight_sample.h"

namespace lowbit {

/// Takes the measurements of a loaded model. The references must outlive it.
class RowMeter {
 public:
  RowMeter(const Study& study, const Checkpoint& checkpoint, const Tokenizer& tokenizer, ThreadPool& pool,
           Reporter& reporter);

  /// The first call is for the baseline, whose logits and weights the later ones are held against.
  TextResult measure_text(const Model& model, const Variant& variant);
  SpeedResult measure_speed(const Model& model, const Variant& variant) const;
  TaskResult measure_task(const Model& model, const Variant& variant, const PosedTask& task) const;

 private:
  ContextOptions context_options(const Variant& variant, size_t length) const;
  void score_text(Context& context, bool is_baseline, TextResult& result);

  const Study& study_;
  const Checkpoint& checkpoint_;
  const Tokenizer& tokenizer_;
  ThreadPool& pool_;
  Reporter& reporter_;
  std::optional<LogitsFile> baseline_logits_;
  std::optional<WeightSample> baseline_weights_;
};

}  // namespace lowbit

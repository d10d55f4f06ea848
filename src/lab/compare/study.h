#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "lab/compare/measurement.h"
#include "lab/eval/perplexity.h"
#include "lab/eval/speed.h"
#include "lab/eval/task_prompts.h"
#include "lab/quantize/quantize.h"

namespace lowbit {

/// Short, since every row pays for it.
inline constexpr SpeedOptions kStudySpeed{.prompt = 128, .generate = 16, .repeats = 3};

/// What to compare, and on what.
struct Study {
  std::string model_name;
  std::string text_name;
  Windows windows;
  std::vector<PosedTask> tasks;
  std::vector<Variant> variants;

  /// What all the rows but the baseline share: the formats' `head`, `tensors` and `isa`, and the methods' settings.
  Recipe shared;
  std::optional<Calibration> calibration;
  size_t batch = 0;
  bool measures_speed = true;

  /// Holds the results in a folder of their own, and for a while the baseline's logits and a quantized model.
  std::filesystem::path cache;
  std::string release;
  std::string build;   ///< Tells this program from any other, whose results are not reused.
  bool fresh = false;  ///< Nor, with this, are any.

  std::filesystem::path results_folder() const { return cache / "comparisons"; }
};

class StudyReporter : public Reporter {
 public:
  /// Everything has been checked, and the long work begins.
  virtual void start(size_t rows_to_measure, size_t rows_reused) = 0;
  virtual void row_done(const MeasuredRow& row) = 0;
};

/// Returns the baseline, in which nothing is rounded, and then a row for each variant, with every measurement filled
/// in. Each is saved as it ends, and is not taken again while all that it depends on stays the same.
std::vector<MeasuredRow> run_study(const Study& study, const Checkpoint& checkpoint, const Tokenizer& tokenizer,
                                   ThreadPool& pool, StudyReporter& reporter);

}  // namespace lowbit

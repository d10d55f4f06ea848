#include "lab/compare/study.h"

#include <algorithm>
#include <random>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "base/error.h"
#include "base/float_mode.h"
#include "kernels/isa.h"
#include "lab/compare/result_keys.h"
#include "lab/compare/result_store.h"
#include "lab/compare/row_meter.h"
#include "lab/quantize/model_reader.h"
#include "model/load/plan.h"
#include "text/tokenizer.h"

namespace lowbit {
namespace {

/// Notices are about one row, and are kept with it.
struct RowNotices : Reporter {
  explicit RowNotices(Reporter& outer_reporter) : outer(outer_reporter) {}
  void notice(std::string_view message) override { messages.emplace(message); }
  void progress(std::string_view task, uint64_t done, uint64_t total) override { outer.progress(task, done, total); }

  Reporter& outer;
  std::set<std::string> messages;
};

/// Rows that agree in this share a quantized file; those that also agree in their activations, a loaded model.
auto weights_of(const Variant& variant) {
  return std::tuple(variant.file, variant.method, variant.weights, variant.method == "rtn" && variant.needs_scales());
}

class StudyRun {
 public:
  StudyRun(const Study& study, const Checkpoint& checkpoint, const Tokenizer& tokenizer, ThreadPool& pool,
           StudyReporter& reporter)
      : study_(study),
        checkpoint_(checkpoint),
        pool_(pool),
        reporter_(reporter),
        notices_(reporter),
        store_(study.results_folder()),
        keys_(study, checkpoint, pool.size()),
        meter_(study, checkpoint, tokenizer, pool, reporter) {}

  std::vector<MeasuredRow> run() {
    rows_.push_back({Variant{}});
    for (const Variant& variant : study_.variants) rows_.push_back({variant});
    std::vector<MeasuredRow*> pending;
    for (MeasuredRow& row : rows_) {
      recall(row);
      if (!row.reused && !is_baseline(row)) pending.push_back(&row);
    }
    // The baseline's logits are too large to keep between runs.
    if (std::ranges::any_of(pending, [](const MeasuredRow* row) { return !row->text; })) {
      rows_.front().text.reset();
      rows_.front().reused = false;
    }
    check(pending);
    const size_t to_measure = pending.size() + (rows_.front().reused ? 0 : 1);
    reporter_.start(to_measure, rows_.size() - to_measure);

    if (!rows_.front().reused) measure_baseline();
    std::ranges::sort(pending, {}, [](const MeasuredRow* row) {
      return std::tuple(weights_of(row->variant), row->variant.activations, row);
    });
    for_each_run(pending, weights_of, [&](Rows rows) { measure_weights(rows); });
    return std::move(rows_);
  }

 private:
  using Rows = std::span<MeasuredRow* const>;

  /// Visits each stretch of rows whose variants have the same key.
  template <class KeyOf, class Visit>
  static void for_each_run(Rows rows, KeyOf key_of, Visit visit) {
    for (size_t first = 0, end = 0; first < rows.size(); first = end) {
      while (end < rows.size() && key_of(rows[end]->variant) == key_of(rows[first]->variant)) ++end;
      visit(rows.subspan(first, end - first));
    }
  }

  template <class Work>
  static void naming_row(const Variant& variant, Work work) {
    try {
      work();
    } catch (const Error& error) {
      fail("in the row {}: {}", variant.name(), error.what());
    }
  }

  bool is_baseline(const MeasuredRow& row) const { return &row == rows_.data(); }

  LoadOptions load_options(const Variant& variant) const {
    LoadOptions options = study_.shared.formats;
    options.weights = variant.weights;
    options.activations = variant.activations;
    options.omits_prediction_layer = true;
    return options;
  }

  void recall(MeasuredRow& row) const {
    row.tasks.resize(study_.tasks.size());
    if (study_.fresh) return;
    const ResultKeys::Keys keys = keys_.of(row.variant, is_baseline(row));
    row.text = store_.load<TextResult>(keys.text);
    if (study_.measures_speed) row.speed = store_.load<SpeedResult>(keys.speed);
    for (size_t i = 0; i < row.tasks.size(); ++i) row.tasks[i] = store_.load<TaskResult>(keys.tasks[i]);
    row.reused = row.text && (row.speed || !study_.measures_speed) &&
                 std::ranges::all_of(row.tasks, [](const auto& task) { return task.has_value(); });
  }

  /// Finds what would stop a row, short of running it.
  void check(Rows rows) {
    Reporter silent;
    for (const MeasuredRow* row : rows) {
      if (!row->variant.file.empty()) {
        naming_row(row->variant, [&] { check_file(Checkpoint(row->variant.file)); });
        continue;
      }
      LoadOptions options = load_options(row->variant);
      // Its scales are yet to be recorded.
      if (row->variant.needs_scales()) options.activations = "f32";
      naming_row(row->variant, [&] { plan_model(checkpoint_, options, pool_, silent); });
      if (row->variant.needs_calibration() && !quantizer_) {
        quantizer_.emplace(checkpoint_, study_.calibration, pool_, notices_);
      }
    }
  }

  void check_file(const Checkpoint& file) {
    Reporter silent;
    const LoadOptions kept{.weights = "keep", .omits_prediction_layer = true};
    check_same_vocabulary(plan_model(file, kept, pool_, silent).spec,
                          plan_model(checkpoint_, kept, pool_, silent).spec);
    check_same_tokens(study_.windows, Tokenizer(checkpoint_), Tokenizer(file));
  }

  void measure_baseline() {
    const LoadOptions exact{
        .weights = "keep", .activations = "f32", .isa = study_.shared.formats.isa, .omits_prediction_layer = true};
    // Loading leaves floats unread, and a NaN among them would show only in the logits. Reading them names its place.
    const ModelPlan plan = plan_model(checkpoint_, exact, pool_, notices_);
    ModelReader(checkpoint_, plan, {isa_named(exact.isa), pool_}).check_finite(false);
    const Model model(checkpoint_, exact, pool_, notices_);
    complete(rows_.front(), model);
  }

  /// Its file is gone by the time that this returns, and lives on as a mapping.
  Checkpoint quantize(Rows rows) {
    Recipe recipe = study_.shared;
    recipe.formats.weights = rows.front()->variant.weights;
    recipe.formats.omits_prediction_layer = checkpoint_.packed() == nullptr;
    recipe.methods = Methods::named(rows.front()->variant.method);
    recipe.records_scales =
        std::ranges::any_of(rows, [](const MeasuredRow* row) { return row->variant.needs_scales(); });
    const std::filesystem::path path = study_.cache / fmt::format("compare--{:08x}.lowbit", std::random_device()());
    quantizer_->write(recipe, path);
    Checkpoint quantized(path);
    std::filesystem::remove(path);
    return quantized;
  }

  void measure_weights(Rows rows) {
    notices_.messages.clear();
    std::optional<Checkpoint> quantized;
    if (const Variant& first = rows.front()->variant; first.needs_calibration()) {
      naming_row(first, [&] { quantized = quantize(rows); });
    } else if (!first.file.empty()) {
      quantized.emplace(first.file);
    }
    const auto activations_of = [](const Variant& variant) { return variant.activations; };
    for_each_run(rows, activations_of, [&](Rows alike) {
      const Variant& first = alike.front()->variant;
      const LoadOptions kept{.weights = "keep",
                             .head = "keep",
                             .activations = first.activations,
                             .isa = study_.shared.formats.isa,
                             .omits_prediction_layer = true};
      std::optional<Model> model;
      naming_row(first, [&] {
        model.emplace(quantized ? *quantized : checkpoint_, quantized ? kept : load_options(first), pool_, notices_);
      });
      for (MeasuredRow* row : alike) naming_row(row->variant, [&] { complete(*row, *model); });
    });
  }

  void complete(MeasuredRow& row, const Model& model) {
    const ResultKeys::Keys keys = keys_.of(row.variant, is_baseline(row));
    if (!row.text) {
      row.text = meter_.measure_text(model, row.variant);
      row.text->notices.assign(notices_.messages.begin(), notices_.messages.end());
      store_.save(keys.text, *row.text);
    }
    if (study_.measures_speed && !row.speed) {
      store_.save(keys.speed, row.speed.emplace(meter_.measure_speed(model, row.variant)));
    }
    for (size_t i = 0; i < row.tasks.size(); ++i) {
      if (row.tasks[i]) continue;
      store_.save(keys.tasks[i], row.tasks[i].emplace(meter_.measure_task(model, row.variant, study_.tasks[i])));
    }
    reporter_.row_done(row);
  }

  const Study& study_;
  const Checkpoint& checkpoint_;
  ThreadPool& pool_;
  StudyReporter& reporter_;
  RowNotices notices_;
  ResultStore store_;
  ResultKeys keys_;
  RowMeter meter_;
  std::optional<Quantizer> quantizer_;
  std::vector<MeasuredRow> rows_;
};

}  // namespace

std::vector<MeasuredRow> run_study(const Study& study, const Checkpoint& checkpoint, const Tokenizer& tokenizer,
                                   ThreadPool& pool, StudyReporter& reporter) {
  const StandardFloatMode mode;
  return StudyRun(study, checkpoint, tokenizer, pool, reporter).run();
}

}  // namespace lowbit

// The jobs of `eval` that score item by item: tasks and retrieval.
#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/atomic_file.h"
#include "cli/commands/eval_jobs.h"
#include "cli/flags/file_names.h"
#include "cli/flags/prompt_flags.h"
#include "cli/terminal/terminal.h"
#include "lab/eval/retrieval.h"
#include "lab/eval/statistics.h"
#include "lab/eval/tasks.h"
#include "text/tokenizer.h"

namespace lowbit {
namespace {

constexpr size_t kDefaultRetrievalLength = 4096;
constexpr size_t kDefaultRetrievalTrials = 8;

/// A loaded model, and the file of --save-items, which is opened before the work so that a bad path wastes none.
struct ItemSession {
  explicit ItemSession(EvalFlags& flags)
      : items_file(flags.items_file ? std::make_unique<AtomicFile>(*flags.items_file) : nullptr),
        checkpoint(flags.model.open_to_run(reporter)),
        engine(flags.model.load_model(checkpoint, std::make_shared<const ModelText>(checkpoint), reporter),
               flags.model.engine_options()) {
    flags.model.announce(engine, reporter);
  }

  /// Notices wait until scoring starts, since the input may be refused up to then.
  JobProgress progress(std::string_view unit) {
    return [this, unit](size_t done, size_t total) {
      reporter.release();
      bar.draw("scoring", static_cast<double>(done), static_cast<double>(total), unit);
    };
  }

  void finish(size_t items, const std::function<Json(size_t)>& item_json) {
    bar.erase();
    if (!items_file) return;
    for (size_t i = 0; i < items; ++i) items_file->write(item_json(i).dump() + '\n');
    items_file->commit();
  }

  TerminalReporter reporter;
  ProgressBar bar;
  std::unique_ptr<AtomicFile> items_file;
  Checkpoint checkpoint;
  Engine engine;
  const Tokenizer& tokenizer = engine.loaded().tokenizer();
};

/// A mean and its standard error, after scaling. One item has no standard error.
std::string with_error(std::span<const double> sample, double scale, int digits, std::string_view unit) {
  const Estimate estimate = estimate_mean(sample);
  const std::string mean = fmt::format("{:.{}f}{}", scale * estimate.mean, digits, unit);
  return sample.size() == 1 ? mean : fmt::format("{} +/- {:.{}f}", mean, scale * estimate.standard_error, digits);
}

std::string accuracy_text(std::span<const double> correct) {
  return with_error(correct, 100, 2, "%");
}

void add_estimate(Json& object, const char* mean_key, const char* error_key, std::span<const double> sample) {
  if (sample.empty()) return;
  const Estimate estimate = estimate_mean(sample);
  object[mean_key] = estimate.mean;
  object[error_key] = estimate.standard_error;
}

TaskFile read_task_argument(const std::string& file) {
  return parse_task_file(read_text_argument(file), name_of_input(file));
}

Json task_item_json(const TaskItem& item, const TaskScores& scores, size_t index) {
  Json result = {{"id", item.id}, {"line", item.line}, {"correct", scores.correct[index] > 0}};
  if (item.choices.empty()) {
    result["correct_strict"] = scores.correct_strict[index] > 0;
    result["reply"] = scores.replies[index];
  } else {
    result["correct_norm"] = scores.correct_norm[index] > 0;
    result["label"] = item.label;
    result["log_likelihoods"] = scores.log_likelihoods[index];
  }
  return result;
}

Json task_json(const TaskScores& scores, size_t shots) {
  Json result;
  add_estimate(result, "accuracy", "stderr", scores.correct);
  add_estimate(result, "accuracy_norm", "stderr_norm", scores.correct_norm);
  add_estimate(result, "accuracy_strict", "stderr_strict", scores.correct_strict);
  result.update({{"items", scores.correct.size()}, {"shots", shots}, {"truncated", scores.truncated}});
  return result;
}

void print_task(const TaskScores& scores, size_t shots) {
  const bool exact = scores.correct_norm.empty();
  print_table({{"accuracy", accuracy_text(scores.correct)},
               {exact ? "strict (#### N)" : "length-normalized",
                accuracy_text(exact ? scores.correct_strict : scores.correct_norm)},
               {"items", fmt::format("{}, {}-shot", scores.correct.size(), shots)}});
}

RetrievalScores scores_of_key(const RetrievalScores& scores, size_t key) {
  RetrievalScores part;
  for (size_t i = key; i < scores.correct.size(); i += kKeysPerTrial) {
    part.correct.push_back(scores.correct[i]);
    part.log_probability.push_back(scores.log_probability[i]);
  }
  return part;
}

Json retrieval_json(const RetrievalScores& scores, const RetrievalOptions& options) {
  const auto summary = [](Json object, const RetrievalScores& part) {
    add_estimate(object, "accuracy", "stderr", part.correct);
    add_estimate(object, "log_probability", "stderr_log_probability", part.log_probability);
    return object;
  };
  Json result = summary(Json::object(), scores);
  result.update({{"items", scores.correct.size()}, {"trials", options.trials}, {"context", options.length}});
  for (size_t key = 0; key < kKeysPerTrial; ++key) {
    result["by_depth"].push_back(summary({{"depth", key_depth(key)}}, scores_of_key(scores, key)));
  }
  return result;
}

void print_retrieval(const RetrievalScores& scores, const RetrievalOptions& options) {
  std::vector<std::vector<std::string>> table = {{"depth", "log-probability", "accuracy"}};
  const auto add_row = [&](const std::string& depth, const RetrievalScores& part) {
    table.push_back({depth, with_error(part.log_probability, 1, 4, ""), accuracy_text(part.correct)});
  };
  for (size_t key = 0; key < kKeysPerTrial; ++key) {
    add_row(fmt::format("{:.0f}%", 100 * key_depth(key)), scores_of_key(scores, key));
  }
  add_row("all", scores);
  print_line(fmt::format("{} pass keys in texts of {} tokens", scores.correct.size(), options.length));
  print_table(table);
}

}  // namespace

void eval_task(EvalFlags flags) {
  const TaskFile file = read_task_argument(*flags.task_file);
  const size_t shots = flags.shots.value_or(0);
  const PosedTask task = pose_task(file, flags.shots_file ? read_task_argument(*flags.shots_file) : file,
                                   {flags.limit.value_or(kUnlimited), shots, flags.as_question});
  ItemSession session(flags);
  if (!flags.as_question && lacks_answer_cue(file)) {
    session.reporter.notice(R"(scoring contexts as they are; --as-question adds "Answer:", as lm-eval does for ARC)");
  }
  TaskRunOptions options{.progress = session.progress("items")};
  if (task.form == TaskForm::exact) {
    options.max_tokens = flags.max_tokens.value_or(options.max_tokens);
    options.stop_tokens = session.engine.loaded().text().defaults().stop_tokens;
  }

  const TaskScores scores = run_task(task, session.engine.context(), session.tokenizer, session.reporter, options);
  session.finish(task.items.size(), [&](size_t i) { return task_item_json(task.items[i], scores, i); });
  if (flags.json) {
    print_json(task_json(scores, shots));
  } else {
    print_task(scores, shots);
  }
}

void eval_retrieval(EvalFlags flags) {
  std::optional<std::string> filler;
  if (flags.text_file) filler = read_text_argument(*flags.text_file);
  ItemSession session(flags);
  Context& context = session.engine.context();
  const size_t wanted = flags.model.context.length != 0 ? flags.model.context.length : kDefaultRetrievalLength;
  const RetrievalOptions options{std::min(wanted, context.max_length()), flags.limit.value_or(kDefaultRetrievalTrials),
                                 static_cast<uint32_t>(flags.seed.value_or(0)), filler};

  const RetrievalScores scores =
      run_retrieval(make_retrieval_trials(session.tokenizer, options), context, session.progress("trials"));
  session.finish(scores.correct.size(), [&](size_t i) {
    return Json{{"trial", i / kKeysPerTrial},
                {"depth", key_depth(i % kKeysPerTrial)},
                {"correct", scores.correct[i] > 0},
                {"log_probability", scores.log_probability[i]}};
  });
  if (flags.json) {
    print_json(retrieval_json(scores, options));
  } else {
    print_retrieval(scores, options);
  }
}

}  // namespace lowbit

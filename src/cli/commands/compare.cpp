#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/atomic_file.h"
#include "base/error.h"
#include "cli/command.h"
#include "cli/commands/compare_output.h"
#include "cli/commands/compare_rows.h"
#include "cli/flags/file_names.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/prompt_flags.h"
#include "cli/terminal/terminal.h"
#include "engine/sampling/sampler.h"
#include "io/cache_folder.h"
#include "io/same_file.h"
#include "lab/compare/report.h"
#include "lab/compare/result_keys.h"
#include "lab/compare/summary.h"
#include "text/tokenizer.h"

namespace lowbit {
namespace {

class Compare : public Command {
 public:
  Compare() : Command("compare", "Measure formats and methods side by side, and say which wins") {
    model_.load.head = "keep";
  }

  void declare(Options& options) override {
    model_.declare_name(options);
    options.operand("-f,--text,--file", "FILE", text_file_, "The text to score, in windows of -c tokens");
    options.count("-c,--ctx-size", window_, {2, kMostTokens}, "Tokens in a window (default: 512)");
    options.count("--chunks", chunks_, {-1, kMostTokens}, "Most windows to score, or -1 for all (default: 4)");
    options.operand("--report", "FILE.html", report_file_, "Also write a page with the tables and plots");
    options.flag("--json", json_, "Print one JSON object");
    rows_.declare(options);

    options.text("--head", "FORMAT", model_.load.head, "Format of every row's embeddings and head (default: keep)");
    model_.declare_tensors(options);
    options.operand("--calibration", "FILE", calibration_file_,
                    "The text that methods learn from; required if a row has a method");
    options.count("--calibration-tokens", calibration_tokens_, {Calibration::kFewestTokens, kMostTokens},
                  "Most tokens of calibration");
    options.number("--alpha", study_.shared.alpha, {0, 1}, "How much range smoothing moves into the weights");
    options.count("--rank", rank_, {1, 4096}, "Rank of SVDQuant's branch, as in quantize");
    declare_task(options, "--task", false, "Also measure accuracy on these items; may be repeated");
    declare_task(options, "--question-task", true, "The same, as eval --as-question poses them: for ARC and PIQA");
    options.count("--limit", limit_, {1, kMostTokens}, "Most items of each task (default: all)");

    options.flag("--no-speed", skips_speed_, "Do not time the rows, as on a busy machine");
    options.flag("--fresh", study_.fresh, "Measure again what earlier runs have saved");
    options.count("-t,--threads", model_.threads, {1, kMostThreads}, "Threads (default: one per core)");
    options.count("-b,--batch-size", study_.batch, {1, kMostTokens}, "Most rows computed at once");
    options.text("--isa", "NAME", model_.load.isa, "Instruction set (default: the best; see inspect)");
  }

  std::vector<std::string> common_flags() const override {
    return {"-f",     "--formats", "--setting", "--with", "--method", "--calibration",
            "--task", "--chunks",  "--report",  "--json"};
  }

  void run() override {
    study_.variants = rows_.variants();
    check_usage();
    // A bad path is found now, but the file is made only at the end, so that an interruption leaves nothing behind.
    if (report_file_) const AtomicFile trial(*report_file_);
    StudyProgress progress(study_);
    const std::string text = read_text_argument(text_file_);
    read_inputs(progress);
    identify_build(progress);

    const Checkpoint checkpoint = model_.open(Parts::everything, progress);
    const Tokenizer tokenizer(checkpoint);
    study_.windows = cut_windows(tokenizer, text, window_, chunks_);
    ThreadPool pool(static_cast<int>(model_.threads));
    const Findings findings(study_, run_study(study_, checkpoint, tokenizer, pool, progress));

    if (report_file_) {
      AtomicFile report(*report_file_);
      report.write(escape_controls(html_report(findings), "\n"));
      report.commit();
    }
    if (json_) return print_json(findings_json(findings));
    print_findings(findings);
  }

 private:
  struct TaskArgument {
    std::string file;
    bool as_question;
  };

  void declare_task(Options& options, const char* option, bool as_question, const char* help) {
    options.add({option, "FILE.jsonl", help,
                 [this, as_question](const std::string& file) { tasks_.push_back({file, as_question}); }});
  }

  void check_usage() const {
    if (text_file_.empty()) throw UsageError("give --text FILE, the text to measure on");
    if (chunks_ == 0) throw UsageError("--chunks 0 would score nothing; give -1 to score the whole text");
    if (limit_ && tasks_.empty()) throw UsageError("--limit is only for --task; --chunks limits the text");
    const auto calibrated = std::ranges::find_if(study_.variants, &Variant::needs_calibration);
    if (calibrated != study_.variants.end() && !calibration_file_) {
      throw UsageError(
          fmt::format("the row {} needs --calibration FILE, a text other than --text", calibrated->name()));
    }
    if (calibrated == study_.variants.end() && calibration_file_) {
      throw UsageError("no row uses --calibration; add one, as with --method rtn,gptq");
    }
    if (!calibration_file_ && (calibration_tokens_ || study_.shared.alpha || rank_)) {
      throw UsageError("--calibration-tokens, --alpha and --rank are only for rows with a --method");
    }
    if (report_file_) check_report(*report_file_);
  }

  void check_report(const std::string& report) const {
    std::vector<std::string> inputs = {model_.name, text_file_, calibration_file_.value_or("")};
    for (const TaskArgument& task : tasks_) inputs.push_back(task.file);
    for (const Variant& variant : study_.variants) inputs.push_back(variant.file);
    check_output_name("--report", report, ".html", inputs);
  }

  void identify_build(Reporter& reporter) {
    try {
      study_.build = program_fingerprint();
    } catch (const Error&) {
      reporter.notice("this program cannot read its own file to tell which results are its own, so it reuses none");
      study_.fresh = true;
    }
  }

  void read_inputs(Reporter& reporter) {
    study_.model_name = model_.name;
    study_.text_name = name_of_input(text_file_);
    study_.shared.formats = model_.load;
    study_.measures_speed = !skips_speed_;
    study_.cache = cache_folder();
    study_.release = LOWBIT_VERSION;
    if (calibration_file_) {
      study_.calibration = {read_text_argument(*calibration_file_), name_of_input(*calibration_file_)};
      study_.calibration->tokens = calibration_tokens_.value_or(study_.calibration->tokens);
      study_.shared.rank = rank_.value_or(study_.shared.rank);
      if (is_same_file(*calibration_file_, text_file_)) {
        reporter.notice("calibrating on the text that is scored flatters the methods; give --calibration another");
      }
    }
    for (const auto& [file, as_question] : tasks_) {
      const TaskFile task = parse_task_file(read_text_argument(file), name_of_input(file));
      study_.tasks.push_back(pose_task(task, task, {.limit = limit_.value_or(kUnlimited), .as_question = as_question}));
      if (!as_question && lacks_answer_cue(task)) {
        reporter.notice(
            fmt::format(R"(scoring {} as it is; --question-task adds "Answer:", as lm-eval does)", task.name));
      }
    }
  }

  ModelFlags model_;
  RowFlags rows_;
  Study study_;
  std::string text_file_;
  size_t window_ = 512;
  size_t chunks_ = 4;
  std::optional<std::string> report_file_;
  std::optional<std::string> calibration_file_;
  std::optional<size_t> calibration_tokens_;
  std::optional<size_t> rank_;
  std::vector<TaskArgument> tasks_;
  std::optional<size_t> limit_;
  bool skips_speed_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> compare_command() {
  return std::make_unique<Compare>();
}

}  // namespace lowbit

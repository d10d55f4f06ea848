#include <string_view>

#include <fmt/format.h>

#include "cli/command.h"
#include "cli/commands/eval_jobs.h"
#include "cli/flags/file_names.h"

namespace lowbit {
namespace {

class Eval : public Command {
 public:
  Eval() : Command("eval", "Measure perplexity and divergence, accuracy on a task, or retrieval") {}

  void declare(Options& options) override {
    options.operand("-f,--text,--file", "FILE", flags_.text_file,
                    "The text to score, in windows of -c tokens; or to hide the keys of --retrieval in");
    options.count("--chunks", flags_.chunks, {-1, kMostTokens}, "Most windows to score (default: all)");
    options.operand("--against", "MODEL", flags_.against, "Also measure KL from this model at full precision");
    options.operand("--save-logits", "FILE.npy", flags_.logits_file, "Write the scored rows of logits as a .npy file");

    options.operand("--task", "FILE.jsonl", flags_.task_file, "Score multiple-choice or exact-answer items");
    options.count("--shots,--num_fewshot,--num-fewshot", flags_.shots, {0, kMostTokens},
                  "Solved examples before each item (default: 0)");
    options.operand("--shots-from", "FILE.jsonl", flags_.shots_file,
                    "Where the examples come from (default: the task)");
    options.flag("--as-question", flags_.as_question, "Put contexts between Question: and Answer:, for ARC and PIQA");
    options.count("-n,--n-predict", flags_.max_tokens, {1, kMostTokens}, "Most tokens in an answer (default: 256)");

    options.flag("--retrieval", flags_.retrieval, "Ask for pass keys hidden in -c tokens (default: 4096)");
    options.count("-s,--seed", flags_.seed, {0, UINT32_MAX}, "Chooses the pass keys and their filler (default: 0)");

    options.count("--limit", flags_.limit, {1, kMostTokens}, "Most items (default: all), or trials (default: 8)");
    options.operand("--save-items", "FILE.jsonl", flags_.items_file, "Write the result of each item or pass key");
    options.flag("--json", flags_.json, "Print one JSON object");
    flags_.model.declare(options);
  }

  std::vector<std::string> common_flags() const override {
    return {"-f", "--against", "-c", "--chunks", "--task", "--limit", "--weights", "--activations", "--kv", "--json"};
  }

  void run() override {
    check_job();
    check_values();
    if (flags_.task_file) {
      eval_task(flags_);
    } else if (flags_.retrieval) {
      eval_retrieval(flags_);
    } else {
      eval_perplexity(flags_);
    }
  }

 private:
  /// Checks that exactly one of perplexity, task and retrieval is chosen, with no option that it would ignore.
  void check_job() const {
    const bool task = flags_.task_file.has_value();
    const bool perplexity = !task && !flags_.retrieval;
    if (perplexity && !flags_.text_file) throw UsageError("give --text FILE, --task FILE.jsonl or --retrieval");
    if (task && (flags_.text_file || flags_.retrieval)) {
      throw UsageError("--task goes with neither --text nor --retrieval; run them one at a time");
    }
    const auto only_for = [](std::string_view job, bool chosen, std::string_view option, const auto& given) {
      if (given && !chosen) throw UsageError(fmt::format("{} is only for {}", option, job));
    };
    only_for("perplexity", perplexity, "--chunks", flags_.chunks);
    only_for("perplexity", perplexity, "--against", flags_.against);
    only_for("perplexity", perplexity, "--save-logits", flags_.logits_file);
    only_for("--task", task, "--shots", flags_.shots);
    only_for("--task", task, "--shots-from", flags_.shots_file);
    only_for("--task", task, "--as-question", flags_.as_question);
    only_for("--task", task, "-n", flags_.max_tokens);
    only_for("--retrieval", flags_.retrieval, "--seed", flags_.seed);
    only_for("--task and --retrieval; --chunks limits a text", !perplexity, "--limit", flags_.limit);
    only_for("--task and --retrieval", !perplexity, "--save-items", flags_.items_file);
  }

  void check_values() const {
    if (flags_.chunks == 0U) throw UsageError("--chunks 0 would score nothing; leave it out to score the whole text");
    if (flags_.shots_file && !flags_.shots) throw UsageError("--shots-from needs --shots N, the number of examples");
    const std::vector<std::string> inputs = {flags_.text_file.value_or(""), flags_.task_file.value_or(""),
                                             flags_.shots_file.value_or("")};
    if (flags_.logits_file) check_output_name("--save-logits", *flags_.logits_file, ".npy", inputs);
    if (flags_.items_file) check_output_name("--save-items", *flags_.items_file, ".jsonl", inputs);
  }

  EvalFlags flags_;
};

}  // namespace

std::unique_ptr<Command> eval_command() {
  return std::make_unique<Eval>();
}

}  // namespace lowbit

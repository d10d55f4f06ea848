#include <nlohmann/json.hpp>

#include "base/error.h"
#include "cli/command.h"
#include "cli/model_flags.h"
#include "cli/prompt_flags.h"
#include "cli/terminal.h"
#include "engine/sampler.h"
#include "eval/perplexity.h"
#include "io/npy.h"

namespace lowbit {
namespace {

constexpr size_t kDefaultWindow = 512;

/// A model with nothing rounded, to measure another against.
struct Reference {
  Reference(const Checkpoint& checkpoint, const ModelFlags& flags, ThreadPool& pool, Reporter& reporter)
      : model(checkpoint, {.weights = "keep", .activations = "f32", .isa = flags.load.isa}, pool, reporter),
        context(model, pool, {.length = flags.context.length, .batch = flags.context.batch, .kv = "f32"}) {}

  Model model;
  Context context;
};

std::string hexadecimal(uint64_t hash) {
  return fmt::format("{:016x}", hash);
}

Json to_json(const Evaluation& evaluation, const Windows& windows) {
  Json result = {{"perplexity", evaluation.perplexity},
                 {"tokens", evaluation.tokens},
                 {"logits_hash", hexadecimal(evaluation.logits_hash)},
                 {"kl", nullptr},
                 {"chunks", windows.windows.size()},
                 {"text_tokens", windows.text_tokens}};
  if (const auto& divergence = evaluation.divergence) {
    result["kl"] = divergence->kl;
    result["top1_agreement"] = divergence->top1_agreement;
    result["reference_perplexity"] = divergence->reference_perplexity;
  }
  return result;
}

void print_text(const Evaluation& evaluation, const Windows& windows) {
  std::vector<std::vector<std::string>> table = {
      {"perplexity", fmt::format("{:.5f}", evaluation.perplexity)},
      {"tokens", fmt::format("{} scored of {}", evaluation.tokens, windows.text_tokens)},
      {"logits hash", hexadecimal(evaluation.logits_hash)}};
  if (const auto& divergence = evaluation.divergence) {
    table.push_back({"reference perplexity", fmt::format("{:.5f}", divergence->reference_perplexity)});
    table.push_back({"KL", fmt::format("{:.6f}", divergence->kl)});
    table.push_back({"same top token", fmt::format("{:.2f}%", 100 * divergence->top1_agreement)});
  }
  print_table(table);
}

class Eval : public Command {
 public:
  Eval() : Command("eval", "Measure perplexity, and divergence from another model") {}

  void declare(Options& options) override {
    options.text("-f,--text,--file", "FILE", text_file_, "The text to score, in windows of -c tokens");
    options.count("--chunks", chunks_, {-1, kMostTokens}, "Most windows to score (default: all)");
    options.text("--against", "MODEL", against_, "Also measure KL from this model at full precision");
    options.text("--save-logits", "FILE.npy", logits_file_, "Write the scored rows of logits as a .npy file");
    options.flag("--json", json_, "Print one JSON object");
    model_.declare(options);
  }

  void run() override {
    if (!text_file_) throw UsageError("give a text to score with --text FILE");
    if (chunks_ == 0) throw UsageError("--chunks 0 would score nothing; leave it out to score the whole text");
    if (logits_file_ && !logits_file_->ends_with(".npy")) {
      throw UsageError(fmt::format("--save-logits takes a name that ends in .npy, not \"{}\"", *logits_file_));
    }
    if (model_.context.length == 0) model_.context.length = kDefaultWindow;
    const std::string text = read_text_argument(*text_file_);
    const Checkpoint checkpoint = model_.open_to_run(reporter_);
    const Tokenizer tokenizer(checkpoint);
    const Windows windows = cut_windows(tokenizer, text, model_.context.length, chunks_);

    Runtime runtime(checkpoint, model_, reporter_);
    runtime.announce(model_, reporter_);
    std::optional<Reference> reference;
    if (against_) {
      ModelFlags flags = model_;
      flags.name = *against_;
      const Checkpoint other = flags.open(Parts::everything, reporter_);
      check_same_tokens(windows, tokenizer, Tokenizer(other));
      reference.emplace(other, flags, runtime.pool, reporter_);
      check_same_vocabulary(runtime.model.spec(), reference->model.spec());
    }

    const Evaluation evaluation = score(windows, runtime, reference ? &reference->context : nullptr);
    if (json_) {
      print_json(to_json(evaluation, windows));
    } else {
      print_text(evaluation, windows);
    }
  }

 private:
  Evaluation score(const Windows& windows, Runtime& runtime, Context* reference) {
    std::optional<NpyWriter> writer;
    if (logits_file_) writer.emplace(*logits_file_, windows.scored_tokens(), runtime.model.spec().vocabulary);
    reporter_.release();

    ProgressBar bar;
    size_t scored = 0;
    const Evaluation evaluation = evaluate(windows, runtime.context, runtime.pool, reference, [&](auto rows) {
      if (writer) writer->append(rows);
      scored += rows.size() / runtime.model.spec().vocabulary;
      bar.draw("scoring", static_cast<double>(scored), static_cast<double>(windows.scored_tokens()), "tokens");
    });
    if (writer) writer->commit();
    return evaluation;
  }

  ModelFlags model_;
  std::optional<std::string> text_file_;
  size_t chunks_ = kUnlimited;
  std::optional<std::string> against_;
  std::optional<std::string> logits_file_;
  bool json_ = false;
  TerminalReporter reporter_;
};

}  // namespace

std::unique_ptr<Command> eval_command() {
  return std::make_unique<Eval>();
}

}  // namespace lowbit

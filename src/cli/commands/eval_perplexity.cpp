#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/commands/eval_jobs.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/prompt_flags.h"
#include "cli/terminal/terminal.h"
#include "engine/sampling/sampler.h"
#include "io/npy.h"
#include "lab/eval/perplexity.h"

namespace lowbit {
namespace {

constexpr size_t kDefaultWindow = 512;

/// The reference model for KL divergence: weights as stored, with f32 activations and KV cache.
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

Evaluation score_windows(const Windows& windows, Engine& engine, Context* reference,
                         const std::optional<std::string>& logits_file, TerminalReporter& reporter) {
  std::optional<NpyWriter> writer;
  if (logits_file) writer.emplace(*logits_file, windows.scored_tokens(), engine.model().spec().vocabulary);
  reporter.release();

  ProgressBar bar;
  size_t scored = 0;
  const Evaluation evaluation = evaluate(windows, engine.context(), reference, [&](auto rows) {
    if (writer) writer->append(rows);
    scored += rows.size() / engine.model().spec().vocabulary;
    bar.draw("scoring", static_cast<double>(scored), static_cast<double>(windows.scored_tokens()), "tokens");
  });
  if (writer) writer->commit();
  return evaluation;
}

}  // namespace

void eval_perplexity(EvalFlags flags) {
  ModelFlags& model = flags.model;
  if (model.context.length == 0) model.context.length = kDefaultWindow;
  const std::string text = read_text_argument(*flags.text_file);
  TerminalReporter reporter;
  const Checkpoint checkpoint = model.open_to_run(reporter);
  const auto model_text = std::make_shared<const ModelText>(checkpoint);
  const Tokenizer& tokenizer = model_text->tokenizer();
  const Windows windows = cut_windows(tokenizer, text, model.context.length, flags.chunks.value_or(kUnlimited));

  Engine engine(model.load_model(checkpoint, model_text, reporter), model.engine_options());
  model.announce(engine, reporter);
  std::optional<Reference> reference;
  if (flags.against) {
    ModelFlags other_model = model;
    other_model.name = *flags.against;
    const Checkpoint other = other_model.open(Parts::everything, reporter);
    check_same_tokens(windows, tokenizer, Tokenizer(other));
    reference.emplace(other, other_model, engine.pool(), reporter);
    check_same_vocabulary(engine.model().spec(), reference->model.spec());
  }

  const Evaluation evaluation =
      score_windows(windows, engine, reference ? &reference->context : nullptr, flags.logits_file, reporter);
  if (flags.json) {
    print_json(to_json(evaluation, windows));
  } else {
    print_text(evaluation, windows);
  }
}

}  // namespace lowbit

#include "lab/eval/perplexity.h"

#include <algorithm>

#include "base/error.h"
#include "engine/batching/run_jobs.h"
#include "lab/eval/scorer.h"
#include "model/model.h"
#include "text/tokenizer.h"

namespace lowbit {
Windows cut_windows(const Tokenizer& tokenizer, std::string_view text, size_t length, size_t limit) {
  std::vector<Token> start(tokenizer.prefix().begin(), tokenizer.prefix().end());
  start.insert(start.end(), tokenizer.suffix().begin(), tokenizer.suffix().end());
  if (length < 2 || length <= start.size()) fail("a window of {} tokens leaves none to score; raise -c", length);

  const std::vector<Token> ids = tokenizer.encode(text);
  const size_t step = length - start.size();
  if (ids.size() < step) {
    fail("the text is too short: it has {} tokens and a window needs {}; use a longer text or a smaller -c", ids.size(),
         step);
  }
  Windows result{std::vector(std::min(limit, ids.size() / step), start), ids.size()};
  for (size_t i = 0; i < result.windows.size(); ++i) {
    const auto run = std::span(ids).subspan(i * step, step);
    result.windows[i].insert(result.windows[i].end(), run.begin(), run.end());
  }
  return result;
}

void check_same_tokens(const Windows& windows, const Tokenizer& tokenizer, const Tokenizer& other) {
  for (const auto& window : windows.windows) {
    for (const Token token : window) {
      if (tokenizer.piece(token) == other.piece(token)) continue;
      fail("the two vocabularies differ: token {} is \"{}\" in one and \"{}\" in the other; compare forms of one model",
           token, tokenizer.piece(token), other.piece(token));
    }
  }
}

void check_same_vocabulary(const ModelSpec& spec, const ModelSpec& other) {
  if (spec.vocabulary == other.vocabulary) return;
  fail("the two vocabularies differ: one has {} tokens and the other {}; compare forms of one model", spec.vocabulary,
       other.vocabulary);
}

void predict(const Windows& windows, Context& context, const std::function<void(const Predictions&)>& show) {
  const size_t vocabulary = context.model().spec().vocabulary;
  for (const std::span<const Token> window : windows.windows) {
    Sequence sequence(context);
    compute_logits(sequence, window.first(window.size() - 1), 0, [&](size_t first, std::span<const float> logits) {
      const size_t rows = logits.size() / vocabulary;
      show({first, window.subspan(first, rows), window.subspan(first + 1, rows), logits});
    });
  }
}

Evaluation evaluate(const Windows& windows, Context& context, Context* reference, const LogitsSink& sink) {
  if (reference != nullptr) check_same_vocabulary(context.model().spec(), reference->model().spec());
  Scorer scorer(context.model().spec().vocabulary, context.pool());
  std::optional<Sequence> reference_sequence;
  predict(windows, context, [&](const Predictions& step) {
    std::span<const float> reference_logits;
    if (reference != nullptr) {
      if (step.position == 0) reference_sequence.emplace(*reference);
      reference_logits = reference_sequence->append(step.inputs, Sequence::Logits::all);
    }
    scorer.add(step.targets, step.logits, reference_logits);
    if (sink) sink(step.logits);
  });
  return scorer.result();
}

}  // namespace lowbit

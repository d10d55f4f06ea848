#include "engine/generate.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"
#include "engine/sampling/reply_text.h"
#include "engine/sampling/token_chooser.h"
#include "model/model.h"

namespace lowbit {
namespace {

class Generation {
 public:
  Generation(Sequence& sequence, const Tokenizer& tokenizer, const GenerationOptions& options,
             const GenerationHooks& hooks, Speculator& speculator)
      : sequence_(sequence),
        options_(options),
        hooks_(hooks),
        speculator_(speculator),
        chooser_(options),
        text_(tokenizer, options) {}

  Reply run(std::span<const Token> prompt) && {
    reply_.seed = chooser_.sampler().seed();
    reply_.prompt_tokens = prompt.size();
    reply_.reused_tokens = sequence_.reuse(prompt);
    if (options_.max_tokens > 0) reply_.finish = prefill(prompt) ? timed_decode() : Finish::cancelled;
    sequence_.forget_guesses();
    reply_.guesses = speculator_.take_counts();
    emit(text_.finish());
    return std::move(reply_);
  }

 private:
  bool is_cancelled() const { return hooks_.is_cancelled && hooks_.is_cancelled(); }

  void pace(size_t reply_tokens) const {
    if (hooks_.pace) hooks_.pace(reply_tokens);
  }

  /// Computes those of `tokens` that follow what the sequence holds. False if cancelled.
  bool prefill(std::span<const Token> tokens) {
    for (auto rest = tokens.subspan(sequence_.tokens().size()); !rest.empty();) {
      if (is_cancelled()) return false;
      const Stopwatch stopwatch;
      const auto batch = rest.first(std::min(rest.size(), sequence_.context().batch()));
      rest = rest.subspan(batch.size());
      logits_ = sequence_.append(batch, rest.empty() ? Sequence::Logits::last : Sequence::Logits::none);
      pace(0);
      reply_.prefill.tokens += batch.size();
      reply_.prefill.seconds += stopwatch.seconds();
    }
    return show_to_drafters(tokens);
  }

  /// False if cancelled.
  bool show_to_drafters(std::span<const Token> tokens) {
    const Stopwatch stopwatch;
    speculator_.begin(tokens);
    while (speculator_.has_reading()) {
      if (is_cancelled()) return false;
      speculator_.read_batch();
      pace(0);
    }
    reply_.prefill.seconds += stopwatch.seconds();
    return true;
  }

  /// Computing a shortened prompt counts as prefill.
  Finish timed_decode() {
    const Stopwatch stopwatch;
    const double first_prefill = reply_.prefill.seconds;
    const Finish finish = decode();
    reply_.decode.seconds = stopwatch.seconds() - (reply_.prefill.seconds - first_prefill);
    return finish;
  }

  Finish decode() {
    while (!is_cancelled()) {
      const Token token = chooser_.choose(logits_, sequence_.tokens());
      if (chooser_.is_stop(token)) return Finish::stop_token;
      pace(1);
      reply_.ids.push_back(token);
      emit(text_.push(token));
      if (text_.found_stop()) return Finish::stop_string;
      if (chooser_.has_ended()) return Finish::stop_token;
      if (reply_.ids.size() == options_.max_tokens) return Finish::max_tokens;
      if (sequence_.tokens().size() < sequence_.context().max_length()) {
        logits_ = speculator_.advance(sequence_, token, chooser_.sampler(), options_.max_tokens - reply_.ids.size());
        ++reply_.decode.tokens;
      } else {
        const auto shortened = shortened_tokens();
        if (!shortened) return Finish::context_full;
        sequence_.reuse(*shortened);
        if (!prefill(*shortened)) break;
      }
    }
    return Finish::cancelled;
  }

  /// A shorter prompt followed by the reply so far, if the caller has one.
  std::optional<std::vector<Token>> shortened_tokens() const {
    if (!hooks_.shorten_prompt) return std::nullopt;
    auto tokens = hooks_.shorten_prompt(sequence_.context().max_length() - reply_.ids.size());
    if (tokens) tokens->insert(tokens->end(), reply_.ids.begin(), reply_.ids.end());
    return tokens;
  }

  void emit(std::string_view text) {
    reply_.text += text;
    if (hooks_.on_text && !text.empty()) hooks_.on_text(text);
  }

  Sequence& sequence_;
  const GenerationOptions& options_;
  const GenerationHooks& hooks_;
  Speculator& speculator_;
  TokenChooser chooser_;
  ReplyText text_;
  std::span<const float> logits_;
  Reply reply_;
};

}  // namespace

std::string_view finish_name(Finish finish) {
  constexpr std::string_view kNames[] = {"stop_token", "stop_string", "max_tokens", "context_full", "cancelled"};
  return kNames[static_cast<size_t>(finish)];
}

void check_prompt_length(size_t prompt_tokens, const Context& context) {
  if (prompt_tokens == 0) fail("the prompt is empty; give the model some text to go on from");
  if (prompt_tokens <= context.max_length()) return;
  const size_t trained = context.model().spec().trained_context;
  fail("the prompt is too long: it has {} tokens and the context holds {}; shorten it, or {}", prompt_tokens,
       context.max_length(),
       prompt_tokens <= trained ? fmt::format("raise -c (the model allows {})", trained)
                                : "use a model with a longer context");
}

Reply generate(Sequence& sequence, const Tokenizer& tokenizer, std::span<const Token> prompt,
               const GenerationOptions& options, const GenerationHooks& hooks, Speculator* speculator) {
  check_prompt_length(prompt.size(), sequence.context());
  Speculator plain;
  return Generation(sequence, tokenizer, options, hooks, speculator != nullptr ? *speculator : plain).run(prompt);
}

}  // namespace lowbit

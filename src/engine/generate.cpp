#include "engine/generate.h"

#include "base/error.h"
#include "base/option_names.h"
#include "base/stopwatch.h"
#include "engine/batching/reply_job.h"
#include "model/model.h"

namespace lowbit {
namespace {

ReplyHooks hooks_that_fill(Reply& reply, const GenerationHooks& hooks) {
  const auto on_event = [&](const ReplyEvent& event) {
    reply.text += event.text;
    if (hooks.on_text && !event.text.empty()) hooks.on_text(event.text);
    if (!event.end) return;
    reply.finish = event.end->finish;
    reply.seed = event.end->seed;
    reply.reused_tokens = event.end->reused_tokens;
  };
  return {on_event, hooks.is_cancelled, [&](Token token) { reply.ids.push_back(token); }, hooks.shorten_prompt};
}

}  // namespace

std::string_view finish_name(Finish finish) {
  constexpr std::string_view kNames[] = {"stop_token", "stop_string", "max_tokens", "context_full", "cancelled"};
  return kNames[static_cast<size_t>(finish)];
}

void check_prompt_length(size_t prompt_tokens, const Context& context) {
  if (prompt_tokens == 0) fail("the prompt is empty; give the model some text to go on from");
  if (prompt_tokens <= context.max_length()) return;
  const size_t trained = context.model().spec().trained_context;
  fail_on(ErrorCode::too_long, "context",
          "the prompt is too long: it has {} tokens and the context holds {}; shorten it, or {}", prompt_tokens,
          context.max_length(),
          prompt_tokens <= trained ? fmt::format("raise {} (the model allows {})", option_name("context"), trained)
                                   : "use a model with a longer context");
}

Reply generate(Sequence& sequence, const Tokenizer& tokenizer, std::span<const Token> prompt,
               const GenerationOptions& options, const GenerationHooks& hooks, Speculator* speculator) {
  Reply reply;
  reply.prompt_tokens = prompt.size();
  Batcher batcher(sequence.context(), {}, speculator);
  batcher.add(std::make_unique<ReplyJob>(ReplySpec{{prompt.begin(), prompt.end()}, options},
                                         hooks_that_fill(reply, hooks), tokenizer, sequence.context()),
              &sequence);
  TokenCounts total;
  while (batcher.size() > 0) {
    const Stopwatch stopwatch;
    const TokenCounts counts = batcher.step(hooks.pace);
    batcher.throw_if_a_job_failed();
    (counts.decoded > 0 ? reply.decode : reply.prefill).seconds += stopwatch.seconds();
    total += counts;
  }
  reply.prefill.tokens = total.prefilled;
  reply.decode.tokens = total.decoded;
  reply.drafts = total.drafts;
  return reply;
}

}  // namespace lowbit

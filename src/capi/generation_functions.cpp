#include <algorithm>
#include <vector>

#include "capi/boundary.h"
#include "capi/session.h"
#include "engine/sampling/logits.h"
#include "engine/sampling/sampler.h"
#include "model/check_tokens.h"

namespace lowbit::capi {
namespace {

static_assert(LOWBIT_FINISH_STOP_TOKEN == static_cast<int>(Finish::stop_token) &&
              LOWBIT_FINISH_STOP_STRING == static_cast<int>(Finish::stop_string) &&
              LOWBIT_FINISH_MAX_TOKENS == static_cast<int>(Finish::max_tokens) &&
              LOWBIT_FINISH_CONTEXT_FULL == static_cast<int>(Finish::context_full) &&
              LOWBIT_FINISH_CANCELLED == static_cast<int>(Finish::cancelled));

lowbit_sampling to_c(const SamplingOptions& sampling) {
  return {.size = sizeof(lowbit_sampling),
          .temperature = sampling.temperature,
          .top_k = sampling.top_k,
          .top_p = sampling.top_p,
          .min_p = sampling.min_p,
          .repeat_penalty = sampling.repeat_penalty,
          .presence_penalty = sampling.presence_penalty,
          .frequency_penalty = sampling.frequency_penalty,
          .penalty_window = sampling.penalty_window,
          .seed = sampling.seed.value_or(LOWBIT_RANDOM_SEED)};
}

SamplingOptions from_c(const lowbit_sampling& sampling) {
  return {.temperature = sampling.temperature,
          .top_k = sampling.top_k,
          .top_p = sampling.top_p,
          .min_p = sampling.min_p,
          .repeat_penalty = sampling.repeat_penalty,
          .presence_penalty = sampling.presence_penalty,
          .frequency_penalty = sampling.frequency_penalty,
          .penalty_window = sampling.penalty_window,
          .seed = sampling.seed == LOWBIT_RANDOM_SEED ? std::nullopt : std::optional(sampling.seed)};
}

lowbit_reply to_c(const Reply& reply) {
  return {.size = sizeof(lowbit_reply),
          .text = reply.text.c_str(),
          .text_length = reply.text.size(),
          .tokens = reply.ids.data(),
          .token_count = reply.ids.size(),
          .prompt_tokens = reply.prompt_tokens,
          .reused_tokens = reply.reused_tokens,
          .seed = reply.seed,
          .prefill_seconds = reply.prefill.seconds,
          .decode_seconds = reply.decode.seconds,
          .finish = static_cast<int32_t>(reply.finish),
          .drafted_tokens = reply.drafts.drafted,
          .accepted_tokens = reply.drafts.accepted};
}

GenerationOptions applied_to(GenerationOptions options, const lowbit_generate_options& given) {
  options.sampling = from_c(read_struct(given.sampling, "sampling", to_c(options.sampling)));
  options.max_tokens = given.max_tokens != 0 ? given.max_tokens : kUnlimited;
  for (const char* stop : array_of(given.stop_strings, given.stop_string_count, "stop_strings")) {
    if (*required(stop, "a stop string") == '\0') refuse_argument("a stop string is empty");
    options.stop_strings.emplace_back(stop);
  }
  if (given.ignore_stop_tokens != 0) options.stop_tokens.clear();
  options.continues_text = given.continues_text != 0;
  return options;
}

}  // namespace
}  // namespace lowbit::capi

using namespace lowbit::capi;

lowbit_status lowbit_model_sampling(const lowbit_model* model, lowbit_sampling* sampling) {
  return guarded(
      [&] { write_struct(to_c(required(model, "model")->loaded->text().defaults().sampling), sampling, "sampling"); });
}

lowbit_status lowbit_generate(lowbit_session* session, const lowbit_token* prompt, size_t count,
                              const lowbit_generate_options* options, lowbit_reply* reply) {
  return with_session(session, [&](Session& own) {
    if (reply != nullptr) write_struct({}, reply, "reply");
    const lowbit_generate_options given = read_struct(options, "options");
    bool has_declined = false;
    lowbit::GenerationHooks hooks;
    hooks.is_cancelled = [&] { return has_declined || is_cancelled(given.cancel); };
    hooks.on_text = [&](std::string_view text) {
      if (given.on_text == nullptr || has_declined) return;
      has_declined = given.on_text(given.user, std::string(text).c_str(), text.size()) != 0;
    };
    const lowbit::Reply& result =
        own.generate(array_of(prompt, count, "prompt"), applied_to(own.loaded().text().defaults(), given), hooks);
    if (reply != nullptr) write_struct(to_c(result), reply, "reply");
  });
}

lowbit_status lowbit_logits(lowbit_session* session, const lowbit_token* tokens, size_t count, size_t rows,
                            const lowbit_cancel* cancel, float* logits) {
  return with_session(session, [&](Session& own) {
    array_of(logits, at_most(rows, count, "rows"), own.loaded().model().spec().vocabulary, "logits");
    own.compute(array_of(tokens, count, "tokens"), rows, cancel, [&](size_t row, std::span<const float> values) {
      std::ranges::copy(values, logits + row * values.size());
    });
  });
}

lowbit_status lowbit_score(lowbit_session* session, const lowbit_token* tokens, size_t count, size_t scored,
                           const lowbit_cancel* cancel, double* log_probabilities, lowbit_token* likeliest) {
  return with_session(session, [&](Session& own) {
    const auto all = array_of(tokens, count, "tokens");
    if (count < 2) refuse_argument("scoring takes at least 2 tokens, since nothing predicts the first");
    const auto targets = all.last(at_most(scored, count - 1, "scored"));
    array_of(log_probabilities, scored, "log_probabilities");
    lowbit::check_tokens(targets, own.loaded().model().spec().vocabulary);
    std::vector<float> weights(own.loaded().model().spec().vocabulary);
    own.compute(all.first(count - 1), scored, cancel, [&](size_t row, std::span<const float> logits) {
      const lowbit::LogSoftmax softmax(logits, weights);
      log_probabilities[row] = softmax.log_probability(logits[targets[row]]);
      if (likeliest == nullptr) return;
      likeliest[row] = static_cast<lowbit_token>(std::ranges::find(logits, softmax.largest) - logits.begin());
    });
  });
}

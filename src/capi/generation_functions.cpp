#include <algorithm>
#include <vector>

#include "capi/boundary.h"
#include "capi/request.h"
#include "capi/session.h"
#include "engine/sampling/logits.h"
#include "model/check_tokens.h"

namespace lowbit::capi {
namespace {

lowbit_request_options as_request_options(const Token* prompt, size_t count, const lowbit_generate_options& given) {
  lowbit_request_options options{};
  options.prompt = prompt;
  options.prompt_length = count;
  options.sampling = given.sampling;
  options.max_tokens = given.max_tokens;
  options.stop_strings = given.stop_strings;
  options.stop_string_count = given.stop_string_count;
  options.ignore_stop_tokens = given.ignore_stop_tokens;
  options.continues_text = given.continues_text;
  return options;
}

}  // namespace
}  // namespace lowbit::capi

using namespace lowbit::capi;

lowbit_status lowbit_model_sampling(const lowbit_model* model, lowbit_sampling* sampling) {
  return guarded([&] {
    write_struct(sampling_to_c(required(model, "model")->loaded->text().defaults().sampling), sampling, "sampling");
  });
}

lowbit_status lowbit_generate(lowbit_session* session, const lowbit_token* prompt, size_t count,
                              const lowbit_generate_options* options, lowbit_reply* reply) {
  return with_session(session, [&](Session& own) {
    if (reply != nullptr) write_struct({}, reply, "reply");
    lowbit_generate_options given = read_struct(options, "options");
    const lowbit_request request = prepare_tokens(own.loaded(), as_request_options(prompt, count, given));
    const auto on_event = [](void* user, const lowbit_event* event) -> int32_t {
      const auto& caller = *static_cast<const lowbit_generate_options*>(user);
      if (event->kind != LOWBIT_EVENT_TEXT || caller.on_text == nullptr) return 0;
      return caller.on_text(caller.user, event->text, event->text_length);
    };
    const lowbit_reply& result = own.respond(request, {sizeof(lowbit_listener), on_event, &given, given.cancel});
    if (reply != nullptr) write_struct(result, reply, "reply");
  });
}

lowbit_status lowbit_respond(lowbit_session* session, const lowbit_request* request, const lowbit_listener* listener,
                             lowbit_reply* reply) {
  return with_session(session, [&](Session& own) {
    if (reply != nullptr) write_struct({}, reply, "reply");
    const lowbit_reply& result = own.respond(*required(request, "request"), read_struct(listener, "listener"));
    if (reply != nullptr) write_struct(result, reply, "reply");
  });
}

lowbit_status lowbit_respond_batch(lowbit_session* session, const lowbit_request* const* requests, size_t count,
                                   size_t parallel, const lowbit_listener* listener, const lowbit_reply** replies) {
  return with_session(session, [&](Session& own) {
    const auto given = array_of(requests, count, "requests");
    if (replies != nullptr) std::fill_n(replies, count, nullptr);
    const auto results = own.respond_batch(given, parallel_count(parallel), read_struct(listener, "listener"));
    if (replies != nullptr) std::ranges::copy(results, replies);
  });
}

lowbit_status lowbit_logits(lowbit_session* session, const lowbit_token* tokens, size_t count, size_t rows,
                            const lowbit_cancel* cancel, float* logits) {
  return with_session(session, [&](Session& own) {
    array_of(logits, at_most(rows, count, "rows"), own.loaded()->model().spec().vocabulary, "logits");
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
    lowbit::check_tokens(targets, own.loaded()->model().spec().vocabulary);
    std::vector<float> weights(own.loaded()->model().spec().vocabulary);
    own.compute(all.first(count - 1), scored, cancel, [&](size_t row, std::span<const float> logits) {
      const lowbit::LogSoftmax softmax(logits, weights);
      log_probabilities[row] = softmax.log_probability(logits[targets[row]]);
      if (likeliest == nullptr) return;
      likeliest[row] = static_cast<lowbit_token>(std::ranges::find(logits, softmax.largest) - logits.begin());
    });
  });
}

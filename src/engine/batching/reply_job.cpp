#include "engine/batching/reply_job.h"

#include <algorithm>

#include "base/float_mode.h"
#include "engine/embedding/embedding_job.h"
#include "engine/sampling/logits.h"
#include "model/check_tokens.h"
#include "model/model.h"

namespace lowbit {
namespace {

/// Likeliest first; ties go to the lower id.
std::vector<Token> likeliest_tokens(std::span<const float> logits, size_t count) {
  std::vector<Token> best;
  if (count == 0) return best;
  const auto is_likelier = [&](Token first, Token second) { return logits[first] > logits[second]; };
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (best.size() == count) {
      if (!is_likelier(token, best.back())) continue;
      best.pop_back();
    }
    best.insert(std::upper_bound(best.begin(), best.end(), token, is_likelier), token);
  }
  return best;
}

ScoredToken score_token(Token token, std::span<const float> logits, size_t alternatives, std::vector<float>& scratch) {
  const StandardFloatMode mode;
  scratch.resize(logits.size());
  const LogSoftmax softmax(logits, scratch);
  const auto logprob_of = [&](Token id) { return TokenLogprob{id, softmax.log_probability(logits[id])}; };
  ScoredToken scored{logprob_of(token)};
  scored.likeliest.reserve(alternatives);
  for (const Token other : likeliest_tokens(logits, alternatives)) scored.likeliest.push_back(logprob_of(other));
  return scored;
}

/// In a vector that doubles, with the heap block of its alternatives.
size_t bytes_of_score(size_t alternatives) {
  return 2 * sizeof(ScoredToken) + (alternatives + 1) * sizeof(TokenLogprob);
}

/// A reply's text is held in a string that doubles, and once more while it is serialized.
constexpr size_t kBytesPerTextByte = 3;

std::unique_ptr<Job> embedding_job_for(ReplySpec spec, const ReplyHooks& hooks, const Model& model) {
  const auto on_end = [on_event = hooks.on_event, tokens = spec.prompt.size()](std::vector<float> result,
                                                                               const std::exception_ptr& error) {
    if (error) return on_event({.end = ReplyEnd{.error = message_of(error), .cause = error}});
    on_event({.end = ReplyEnd{result.empty() ? Finish::cancelled : Finish::max_tokens, tokens},
              .embedding = std::move(result)});
  };
  return std::make_unique<EmbeddingJob>(EmbeddingInput{std::move(spec.prompt), *spec.pooling}, model,
                                        EmbeddingJob::Hooks{on_end, hooks.is_cancelled}, spec.cache_scope,
                                        spec.adapters);
}

}  // namespace

ReplyJob::ReplyJob(ReplySpec spec, ReplyHooks hooks, const Tokenizer& tokenizer, const Context& context)
    : spec_(std::move(spec)),
      hooks_(std::move(hooks)),
      max_length_(context.max_length()),
      buffers_(spec_.account, "this reply", spec_.prompt.size() * sizeof(Token)),
      tokens_(spec_.prompt),
      sampler_(spec_.options),
      text_(tokenizer, spec_.options) {
  require_logits(context.model().spec());
  check_prompt_length(tokens_.size(), context);
  if (!spec_.scores_prompt) return;
  lease_output(tokens_.size() * bytes_of_score(spec_.alternatives.value_or(0)));
  news_.prompt_scores.resize(tokens_.size() - 1);
}

Job::Feed ReplyJob::next_feed() {
  const auto prefill = [&](size_t first_logits) {
    return Feed{.tokens = tokens_, .first_logits = first_logits, .pictures = spec_.options.pictures};
  };
  if (!std::exchange(has_started_, true)) return prefill(spec_.scores_prompt ? 0 : tokens_.size() - 1);
  if (!finish_ && reply_tokens_ == spec_.options.max_tokens) finish_ = Finish::max_tokens;
  const bool is_full = !finish_ && tokens_.size() > max_length_;
  if (is_full && !shorten_prompt()) finish_ = Finish::context_full;
  if (finish_) return {};
  send_news();
  if (is_full) return prefill(tokens_.size() - 1);
  return {tokens_, tokens_.size() - 1, &sampler_.sampler(), spec_.options.max_tokens - reply_tokens_};
}

/// Puts a shorter prompt before the reply so far, if the caller has one.
bool ReplyJob::shorten_prompt() {
  if (!hooks_.shorten_prompt) return false;
  const std::optional<std::vector<Token>> shorter = hooks_.shorten_prompt(max_length_ - reply_tokens_);
  if (!shorter) return false;
  tokens_.erase(tokens_.begin(), tokens_.end() - static_cast<ptrdiff_t>(reply_tokens_));
  tokens_.insert(tokens_.begin(), shorter->begin(), shorter->end());
  return true;
}

bool ReplyJob::take(size_t position, std::span<const float> logits, std::vector<float>& scratch) {
  if (spec_.scores_prompt && position + 1 < spec_.prompt.size()) {
    news_.prompt_scores[position] =
        score_token(spec_.prompt[position + 1], logits, spec_.alternatives.value_or(0), scratch);
    return false;
  }
  if (!prefill_seconds_) prefill_seconds_ = stopwatch_.seconds();
  return spec_.options.max_tokens > 0 && extend_reply(logits, scratch);
}

bool ReplyJob::extend_reply(std::span<const float> logits, std::vector<float>& scratch) {
  const Token token = sampler_.choose(logits, tokens_);
  buffers_.resize(tokens_.capacity() * sizeof(Token) + sampler_.footprint());
  std::optional<ScoredToken> score;
  if (spec_.alternatives) score = score_token(token, logits, *spec_.alternatives, scratch);
  if (sampler_.is_stop(token)) {
    finish_ = Finish::stop_token;
    stop_token_ = std::move(score);
    return false;
  }

  tokens_.push_back(token);
  ++reply_tokens_;
  unsent_token_ = token;
  const std::string text = text_.push(token);
  lease_output(text.size() * kBytesPerTextByte + (score ? bytes_of_score(*spec_.alternatives) : 0));
  news_.text += text;
  if (score) unshown_.emplace_back(text_.bytes_due(), std::move(*score));
  if (sampler_.has_ended()) finish_ = Finish::stop_token;
  if (text_.found_stop()) finish_ = Finish::stop_string;
  return true;
}

void ReplyJob::lease_output(size_t bytes) {
  if (news_.memory.bytes() == 0) {
    news_.memory = MemoryLease(spec_.account, "the text and logprobs that wait to be sent", kBytesPerEvent);
  }
  news_.memory.grow(bytes);
}

void ReplyJob::finish(const std::exception_ptr& error, size_t reused) {
  if (error) return hooks_.on_event({.end = ReplyEnd{.error = message_of(error), .cause = error}});
  news_.text += text_.finish();
  const double seconds = stopwatch_.seconds();
  news_.end = {.finish = finish_.value_or(Finish::cancelled),
               .prompt_tokens = spec_.prompt.size(),
               .reused_tokens = reused,
               .seed = sampler_.sampler().seed(),
               .reply_tokens = reply_tokens_,
               .prefill_seconds = prefill_seconds_.value_or(seconds),
               .decode_seconds = seconds - prefill_seconds_.value_or(seconds),
               .stop_string = text_.stop_string(),
               .stop_token = std::move(stop_token_)};
  send_news();
}

void ReplyJob::send_news() {
  const std::optional<Token> token = std::exchange(unsent_token_, std::nullopt);
  if (token && hooks_.on_token) hooks_.on_token(*token);
  for (; !unshown_.empty() && unshown_.front().first <= text_.bytes_shown(); unshown_.pop_front()) {
    news_.scores.push_back(std::move(unshown_.front().second));
  }
  if (!news_.text.empty() || !news_.scores.empty() || news_.end) hooks_.on_event(std::exchange(news_, {}));
}

void add_reply(Batcher& batcher, ReplySpec spec, const ReplyHooks& hooks, const Tokenizer& tokenizer) {
  try {
    if (spec.pooling) return batcher.add(embedding_job_for(std::move(spec), hooks, batcher.context().model()));
    // In a step, a bad token would fail every job.
    check_prompt_tokens(spec.prompt, !spec.options.pictures.empty(), batcher.context().model().spec().vocabulary);
    batcher.add(std::make_unique<ReplyJob>(std::move(spec), hooks, tokenizer, batcher.context()));
  } catch (const OverBudget& error) {
    hooks.on_event({.end = ReplyEnd{.error = error.what(), .cause = std::current_exception(), .is_over_budget = true}});
  } catch (const std::exception& error) {
    hooks.on_event({.end = ReplyEnd{.error = error.what(), .cause = std::current_exception()}});
  }
}

}  // namespace lowbit

#include "engine/batching/running_job.h"

#include <algorithm>

#include "base/float_mode.h"
#include "engine/sampling/logits.h"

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
  const auto chance_of = [&](Token id) { return TokenChance{id, softmax.log_probability(logits[id])}; };
  ScoredToken scored{chance_of(token)};
  scored.likeliest.reserve(alternatives);
  for (const Token other : likeliest_tokens(logits, alternatives)) scored.likeliest.push_back(chance_of(other));
  return scored;
}

/// In a vector that doubles, with the heap block of its alternatives.
size_t bytes_of_score(size_t alternatives) {
  return 2 * sizeof(ScoredToken) + (alternatives + 1) * sizeof(TokenChance);
}

/// A reply's text is held in a string that doubles, and once more while it is serialized.
constexpr size_t kBytesPerTextByte = 3;

}  // namespace

RunningJob::RunningJob(Job job, const Tokenizer& tokenizer, size_t max_length)
    : job_(std::move(job)),
      max_length_(max_length),
      buffers_(job_.account, "this reply", job_.prompt.size() * sizeof(Token)),
      tokens_(job_.prompt),
      chooser_(job_.options),
      text_(tokenizer, job_.options) {
  if (!job_.scores_prompt) return;
  lease_output(prompt().size() * bytes_of_score(job_.alternatives.value_or(0)));
  news_.prompt_scores.resize(prompt().size() - 1);
}

void RunningJob::lease_output(size_t bytes) {
  if (news_.memory.bytes() == 0) {
    news_.memory = MemoryLease(job_.account, "the text and logprobs that wait to be sent", kBytesPerEvent);
  }
  news_.memory.grow(bytes);
}

bool RunningJob::wants_logits(size_t position) const {
  return position + 1 < prompt().size() ? job_.scores_prompt : job_.options.max_tokens > 0;
}

void RunningJob::take(size_t position, std::span<const float> logits, std::vector<float>& scratch) {
  if (position + 1 < prompt().size()) {
    news_.prompt_scores[position] = score_token(prompt()[position + 1], logits, job_.alternatives.value_or(0), scratch);
  } else {
    extend_reply(logits, scratch);
  }
}

void RunningJob::extend_reply(std::span<const float> logits, std::vector<float>& scratch) {
  const Token token = chooser_.choose(logits, tokens_);
  buffers_.resize(tokens_.capacity() * sizeof(Token) + chooser_.footprint());
  std::optional<ScoredToken> score;
  if (job_.alternatives) score = score_token(token, logits, *job_.alternatives, scratch);
  if (chooser_.is_stop(token)) {
    end(Finish::stop_token);
    end_->stop_token = std::move(score);
    return;
  }
  tokens_.push_back(token);
  const std::string text = text_.push(token);
  lease_output(text.size() * kBytesPerTextByte + (score ? bytes_of_score(*job_.alternatives) : 0));
  news_.text += text;
  if (score) unshown_.emplace_back(text_.bytes_due(), std::move(*score));

  if (text_.found_stop()) return end(Finish::stop_string);
  if (chooser_.has_ended()) return end(Finish::stop_token);
  if (reply_tokens() == job_.options.max_tokens) return end(Finish::max_tokens);
  if (tokens_.size() > max_length_) end(Finish::context_full);
}

void RunningJob::end(Finish finish, std::string error) {
  news_.text += text_.finish();
  end_ = {
      .finish = finish, .prompt_tokens = prompt().size(), .reply_tokens = reply_tokens(), .error = std::move(error)};
}

std::optional<JobEvent> RunningJob::take_event() {
  if (!end_ && job_.options.max_tokens == 0) end(Finish::max_tokens);
  for (; !unshown_.empty() && unshown_.front().first <= text_.bytes_shown(); unshown_.pop_front()) {
    news_.scores.push_back(std::move(unshown_.front().second));
  }
  news_.end = end_;
  if (news_.text.empty() && news_.scores.empty() && !news_.end) return std::nullopt;
  return std::exchange(news_, {});
}

}  // namespace lowbit

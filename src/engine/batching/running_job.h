#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/batching/job.h"
#include "engine/sampling/reply_text.h"
#include "engine/sampling/token_chooser.h"

namespace lowbit {

/// Turns a job's rows of logits into its events. It knows nothing of how they are computed.
class RunningJob {
 public:
  /// Throws OverBudget.
  RunningJob(Job job, const Tokenizer& tokenizer, size_t max_length);
  RunningJob(const RunningJob&) = delete;
  RunningJob& operator=(const RunningJob&) = delete;

  /// The prompt, and the reply so far.
  std::span<const Token> tokens() const { return tokens_; }
  std::span<const Token> prompt() const { return job_.prompt; }
  /// The start of the prompt that needs no logits, and so may come from a cache.
  std::span<const Token> reusable() const { return prompt().first(job_.scores_prompt ? 0 : prompt().size() - 1); }
  const std::optional<std::string>& cache_scope() const { return job_.cache_scope; }
  bool wants_logits(size_t position) const;

  /// Threads may take the rows of different positions at once. Throws an Error, or OverBudget.
  void take(size_t position, std::span<const float> logits, std::vector<float>& scratch);
  void end(Finish finish, std::string error = {});

  bool has_ended() const { return end_.has_value(); }
  /// Call once the whole prompt is computed, or the job has ended. Nothing if there is no news.
  std::optional<JobEvent> take_event();

 private:
  void extend_reply(std::span<const float> logits, std::vector<float>& scratch);
  void lease_output(size_t bytes);
  size_t reply_tokens() const { return tokens_.size() - job_.prompt.size(); }

  const Job job_;
  const size_t max_length_;
  MemoryLease buffers_;  ///< For `tokens_` and `chooser_`.
  std::vector<Token> tokens_;
  TokenChooser chooser_;
  ReplyText text_;
  JobEvent news_;
  std::deque<std::pair<size_t, ScoredToken>> unshown_;  ///< Each with the bytes of text that it waits for.
  std::optional<JobEnd> end_;
};

}  // namespace lowbit

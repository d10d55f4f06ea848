#pragma once

#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/stopwatch.h"
#include "engine/batching/batcher.h"
#include "engine/batching/reply_spec.h"
#include "engine/sampling/constrained_sampler.h"
#include "engine/sampling/reply_text.h"

namespace lowbit {

/// All are called on the batcher's thread, and all but the first are optional.
struct ReplyHooks {
  std::function<void(ReplyEvent event)> on_event;  ///< The last event has an end.
  std::function<bool()> is_cancelled{};
  /// Gets each token of the reply, before the event that has its text.
  std::function<void(Token token)> on_token{};
  ShortenPrompt shorten_prompt{};
};

/// Samples a reply, and turns it into events. The tokenizer must outlive it.
class ReplyJob final : public Job {
 public:
  /// Throws an Error if the prompt does not fit the context, or OverBudget.
  ReplyJob(ReplySpec spec, ReplyHooks hooks, const Tokenizer& tokenizer, const Context& context);
  ReplyJob(const ReplyJob&) = delete;
  ReplyJob& operator=(const ReplyJob&) = delete;

  Scope cache_scope() const override { return spec_.cache_scope; }
  AdapterMask adapters() const override { return spec_.adapters; }
  bool is_cancelled() const override { return hooks_.is_cancelled && hooks_.is_cancelled(); }
  Feed next_feed() override;
  std::vector<Token> forced_tokens(size_t most) override { return sampler_.forced_tokens(tokens_.back(), most); }
  bool take(size_t position, std::span<const float> logits, std::vector<float>& scratch) override;
  void finish(const std::exception_ptr& error, size_t reused) override;

 private:
  bool shorten_prompt();
  bool extend_reply(std::span<const float> logits, std::vector<float>& scratch);
  void lease_output(size_t bytes);
  void send_news();

  const ReplySpec spec_;
  const ReplyHooks hooks_;
  const size_t max_length_;
  MemoryLease buffers_;        ///< For `tokens_` and `sampler_`.
  std::vector<Token> tokens_;  ///< The prompt, and the reply so far.
  size_t reply_tokens_ = 0;
  bool has_started_ = false;
  const Stopwatch stopwatch_{};
  std::optional<double> prefill_seconds_;  ///< Until the first logits of the reply.
  ConstrainedSampler sampler_;
  ReplyText text_;
  ReplyEvent news_;
  std::optional<Token> unsent_token_;
  std::deque<std::pair<size_t, ScoredToken>> unshown_;  ///< Each with the bytes of text that it waits for.
  std::optional<Finish> finish_;
  std::optional<ScoredToken> stop_token_;
};

/// Adds a ReplyJob, or an EmbeddingJob, among other clients' jobs. One that cannot run ends at once, with an error in
/// its last event.
void add_reply(Batcher& batcher, ReplySpec spec, const ReplyHooks& hooks, const Tokenizer& tokenizer);

}  // namespace lowbit

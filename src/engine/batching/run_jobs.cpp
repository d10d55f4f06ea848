#include "engine/batching/run_jobs.h"

#include <algorithm>
#include <utility>

#include "base/float_mode.h"

namespace lowbit {
namespace {

/// Enough to fill a step with feeds of a few tokens each.
constexpr size_t kMostJobsAtOnce = 32;
/// Fewer long ones run at once, to bound the KV cache.
constexpr size_t kMostTokensAtOnce = 16384;
/// What such jobs share is a start that all of them have, so any one text holds it.
constexpr PrefixLimits kFewTexts{.bytes = 256'000'000, .texts = 2};

class LogitsJob final : public Job {
 public:
  LogitsJob(Feed feed, const TakeLogits& take, const std::function<bool()>& is_cancelled, bool& is_complete)
      : feed_(feed), take_(take), is_cancelled_(is_cancelled), is_complete_(is_complete) {}

  bool is_cancelled() const override { return is_cancelled_ && is_cancelled_(); }
  Feed next_feed() override {
    is_complete_ = feed_.tokens.empty();
    return std::exchange(feed_, {});
  }
  void take_rows(size_t first_position, std::span<const float> logits) override { take_(first_position, logits); }

 private:
  Feed feed_;
  const TakeLogits& take_;
  const std::function<bool()>& is_cancelled_;
  bool& is_complete_;
};

}  // namespace

void run_jobs(Context& context, size_t count, size_t longest,
              const std::function<std::unique_ptr<Job>(size_t)>& make_job, const JobProgress& progress) {
  const StandardFloatMode float_mode;
  const size_t at_once = std::clamp<size_t>(kMostTokensAtOnce / std::max<size_t>(longest, 1), 1, kMostJobsAtOnce);
  Batcher batcher(context, kFewTexts);
  for (size_t started = 0;;) {
    while (started < count && batcher.size() < at_once) batcher.add(make_job(started++));
    if (progress) progress(started - batcher.size(), count);
    if (batcher.size() == 0) return;
    batcher.step();
    batcher.throw_if_a_job_failed();
  }
}

bool compute_logits(Sequence& sequence, std::span<const Token> tokens, size_t first_logits, const TakeLogits& take,
                    const std::function<bool()>& is_cancelled) {
  bool is_complete = false;
  Batcher batcher(sequence.context());
  batcher.add(std::make_unique<LogitsJob>(Job::Feed{tokens, first_logits}, take, is_cancelled, is_complete), &sequence);
  while (batcher.size() > 0) {
    batcher.step();
    batcher.throw_if_a_job_failed();
  }
  return is_complete;
}

}  // namespace lowbit

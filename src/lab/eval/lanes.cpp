#include "lab/eval/lanes.h"

#include <algorithm>

#include "base/float_mode.h"
#include "engine/shared_length.h"
#include "model/model.h"

namespace lowbit {
namespace {

/// Enough to fill a step with choices of a few tokens each.
constexpr size_t kMostLanes = 32;
/// Long feeds get fewer lanes, to bound the KV cache.
constexpr size_t kMostTokensInLanes = 16384;
/// 64 MB.
constexpr size_t kMostLogitsInLanes = size_t{16} << 20;

size_t count_lanes(std::span<LaneJob* const> jobs) {
  size_t longest = 1;
  for (const LaneJob* job : jobs) longest = std::max(longest, job->longest_feed());
  return std::clamp<size_t>(kMostTokensInLanes / longest, 1, kMostLanes);
}

class LaneRunner {
 public:
  LaneRunner(std::span<LaneJob* const> jobs, Context& context, ThreadPool& pool)
      : waiting_(jobs),
        context_(context),
        pool_(pool),
        vocabulary_(context.model().spec().vocabulary),
        most_logit_rows_(std::max<size_t>(kMostLogitsInLanes / vocabulary_, 1)),
        lanes_(count_lanes(jobs)),
        scratch_(pool.size(), std::vector<float>(vocabulary_)) {}

  /// False once every job has ended. The first lanes are served first, so no more are used than it takes to fill a
  /// step: each has to compute for itself a start that all the jobs share.
  bool step() {
    rows_.clear();
    logit_rows_ = 0;
    size_t served = 0;
    for (; served < lanes_.size() && has_room(); ++served) add_rows(served);
    if (rows_.empty()) return false;

    const std::span<const float> logits = context_.step(rows_);
    pool_.for_each(served, [&](size_t sequence, int worker) { deliver(lanes_[sequence], logits, scratch_[worker]); });
    return true;
  }

  size_t finished() const { return finished_; }

 private:
  struct Lane {
    LaneJob* job = nullptr;
    LaneJob::Feed feed;
    std::vector<Token> held;
    size_t first_logit_row = 0;  ///< The lane's share of this step's logits, which are those of its last tokens.
    size_t logit_rows = 0;
  };

  bool has_room() const { return rows_.size() < context_.batch() && logit_rows_ < most_logit_rows_; }

  /// The lane's job gives it, or else the next job that waits. Empty if there is none.
  LaneJob::Feed next_feed(Lane& lane) {
    while (lane.job != nullptr || !waiting_.empty()) {
      if (lane.job == nullptr) {
        lane.job = waiting_.front();
        waiting_ = waiting_.subspan(1);
      }
      if (const LaneJob::Feed feed = lane.job->next_feed(); !feed.tokens.empty()) return feed;
      lane.job = nullptr;
      ++finished_;
    }
    return {};
  }

  void add_rows(size_t sequence) {
    Lane& lane = lanes_[sequence];
    if (lane.held.size() == lane.feed.tokens.size()) {
      lane.feed = next_feed(lane);
      const size_t reusable = std::min(shared_length(lane.held, lane.feed.tokens), lane.feed.first_logits);
      lane.held.resize(context_.rewind(sequence, reusable));
    }
    lane.first_logit_row = logit_rows_;
    for (size_t position = lane.held.size(); position < lane.feed.tokens.size() && has_room(); ++position) {
      lane.held.push_back(lane.feed.tokens[position]);
      rows_.push_back({sequence, position, lane.held.back(), position >= lane.feed.first_logits});
      if (rows_.back().wants_logits) ++logit_rows_;
    }
    lane.logit_rows = logit_rows_ - lane.first_logit_row;
  }

  void deliver(const Lane& lane, std::span<const float> logits, std::span<float> scratch) const {
    for (size_t row = 0; row < lane.logit_rows; ++row) {
      const size_t position = lane.held.size() - lane.logit_rows + row;
      lane.job->take(position, logits.subspan((lane.first_logit_row + row) * vocabulary_, vocabulary_), scratch);
    }
  }

  std::span<LaneJob* const> waiting_;
  Context& context_;
  ThreadPool& pool_;
  size_t vocabulary_;
  size_t most_logit_rows_;
  std::vector<Lane> lanes_;
  std::vector<std::vector<float>> scratch_;  ///< Per worker.
  std::vector<Row> rows_;
  size_t logit_rows_ = 0;
  size_t finished_ = 0;
};

}  // namespace

void run_in_lanes(std::span<LaneJob* const> jobs, Context& context, ThreadPool& pool, const ItemProgress& progress) {
  const StandardFloatMode float_mode;
  LaneRunner runner(jobs, context, pool);
  const auto report = [&] {
    if (progress) progress(runner.finished(), jobs.size());
  };
  report();
  while (runner.step()) report();
  report();
}

}  // namespace lowbit

#include "base/race.h"

#include <algorithm>
#include <utility>

namespace lowbit {
namespace {

/// A challenger must be faster by this factor to win a pair, so that equal candidates seldom swap.
constexpr double kLeastGain = 1.01;
/// A pair that is lost by this factor counts twice, which cuts a costly duel short.
constexpr double kHeavyLoss = 1.25;
constexpr int kWinningScore = 4;
constexpr int kLosingScore = -4;
/// A duel ends after this many pairs, and then half of kWinningScore wins.
constexpr int kMostPairs = 12;
/// The fraction of all time that duels may cost once the race is settled.
constexpr double kDuelBudget = 0.005;
/// A duel counts as costing at least this fraction of its duration, so that even equal candidates get a pause.
constexpr double kLeastLoss = 0.02;
/// An unpaired lap is dropped after this many other laps, since its `work` may never recur.
constexpr int kMostLapsBetween = 32;

}  // namespace

Race::Race(std::vector<Candidate> candidates, int warm_up_laps)
    : candidates_(std::move(candidates)), warm_up_laps_(warm_up_laps), unmet_(candidates_.size() - 1) {
  challenger_ = challenger_after(leader_);
}

void Race::resume(const std::string& leader_name, size_t draw) {
  const auto found = std::ranges::find(candidates_, leader_name, &Candidate::name);
  if (found == candidates_.end()) return;
  leader_ = static_cast<size_t>(found - candidates_.begin());
  challenger_ = leader_ == 0 ? challenger_after(draw) : 0;
  unmet_ = 0;
}

void Race::record(uint64_t work, double seconds) {
  if (!has_rivals()) return;
  if (is_resting()) {
    rest_seconds_ -= seconds;
    return;
  }
  if (leaders_lap_ && leaders_lap_->work != work) {
    if (++leaders_lap_->laps_since > kMostLapsBetween) leaders_lap_.reset();
    return;
  }
  if (laps_warmed_++ < warm_up_laps_) return;
  laps_warmed_ = 0;
  if (leaders_lap_) {
    score_pair(std::exchange(leaders_lap_, std::nullopt)->seconds, seconds);
  } else {
    leaders_lap_ = Lap{work, seconds};
  }
}

void Race::score_pair(double leader_seconds, double challenger_seconds) {
  const int laps = 1 + warm_up_laps_;
  duel_seconds_ += laps * (leader_seconds + challenger_seconds);
  // The loss is capped, so that one long stall cannot delay the next duel for hours.
  lost_seconds_ += laps * std::min(challenger_seconds - leader_seconds, leader_seconds);
  const double ratio =
      challenger_seconds * candidates_[challenger_].handicap / (leader_seconds * candidates_[leader_].handicap);
  score_ += ratio * kLeastGain < 1 ? 1 : ratio < kHeavyLoss ? -1 : -2;
  if (++pairs_ == kMostPairs || score_ >= kWinningScore || score_ <= kLosingScore)
    end_duel(score_ >= kWinningScore / 2);
}

void Race::end_duel(bool challenger_wins) {
  if (challenger_wins) leader_ = challenger_;
  challenger_ = challenger_after(challenger_);
  if (unmet_ > 0) --unmet_;
  if (is_settled()) rest_seconds_ = std::max(lost_seconds_, kLeastLoss * duel_seconds_) / kDuelBudget;
  score_ = pairs_ = 0;
  duel_seconds_ = lost_seconds_ = 0;
}

size_t Race::challenger_after(size_t candidate) const {
  const size_t next = (candidate + 1) % candidates_.size();
  return next != leader_ ? next : (next + 1) % candidates_.size();
}

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lowbit {

/// An online autotuner: picks the fastest of several candidates for recurring work, by timing the real work.
///
/// A lap is one timed run, and the leader is the best candidate so far. A duel compares the leader with one challenger
/// over pairs of back-to-back laps of equal work, so that a temporary slowdown affects both. It counts the pairs won
/// and not the time saved, so one outlier cannot decide it. Duels never stop, because heat and other programs change
/// the answer. Once every candidate has had one, they are spaced to cost 0.5% of the time.
class Race {
 public:
  struct Candidate {
    std::string name;
    /// Multiplies the candidate's times, so that one with a drawback has to be clearly faster.
    double handicap = 1;
  };

  /// The first candidate starts as leader. Each timed lap follows `warm_up_laps` ignored laps of the same candidate.
  explicit Race(std::vector<Candidate> candidates, int warm_up_laps = 0);

  /// Starts from the leader that an earlier race found. An unknown name changes nothing. A process may live for only
  /// one duel, so the first challenger is candidate 0, or if that is the leader, the candidate that `draw` picks.
  void resume(const std::string& leader_name, size_t draw = 0);

  size_t leader() const { return leader_; }
  const std::string& leader_name() const { return candidates_[leader_].name; }
  /// Whether every candidate has had a duel.
  bool is_settled() const { return unmet_ == 0; }
  /// Whether at least one duel has finished, in this race or in the one that it resumes.
  bool has_proven_leader() const { return unmet_ + 1 < candidates_.size(); }
  bool is_resting() const { return rest_seconds_ > 0; }
  bool has_rivals() const { return candidates_.size() > 1; }

  /// `runner` gives the candidate for the next lap, and `record` takes that lap's time. Laps are compared only if their
  /// `work` is equal, so it can be any key that identifies the amount of work.
  size_t runner(uint64_t work) const { return leaders_lap_ && leaders_lap_->work == work ? challenger_ : leader_; }
  void record(uint64_t work, double seconds);

 private:
  struct Lap {
    uint64_t work;
    double seconds;
    int laps_since = 0;
  };

  void score_pair(double leader_seconds, double challenger_seconds);
  void end_duel(bool challenger_wins);
  size_t challenger_after(size_t candidate) const;

  std::vector<Candidate> candidates_;
  int warm_up_laps_;
  size_t leader_ = 0;
  size_t challenger_ = 0;
  size_t unmet_;
  std::optional<Lap> leaders_lap_;  ///< The first lap of the current pair.
  int laps_warmed_ = 0;
  int pairs_ = 0;
  int score_ = 0;  ///< The challenger's score in this duel.
  double duel_seconds_ = 0;
  double lost_seconds_ = 0;  ///< The time lost to the challenger in this duel.
  double rest_seconds_ = 0;  ///< How long the leader runs alone before the next duel.
};

}  // namespace lowbit

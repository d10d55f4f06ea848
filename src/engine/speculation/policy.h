#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/speculation/step_costs.h"

namespace lowbit {

/// What a drafter could do now. See Drafter::chances and Drafter::unread.
struct DraftOffer {
  std::vector<double> chances;
  size_t unread = 0;
};

struct DraftPlan {
  size_t drafter = 0;
  size_t guesses = 0;  ///< None makes a plain step.
};

/// Chooses the drafter and the number of guesses that promise the most tokens per second. Drafters go by their index.
class DraftPolicy {
 public:
  explicit DraftPolicy(size_t drafters) : accounts_(drafters) {}

  DraftPlan plan(std::span<const DraftOffer> offers) const;
  /// Whether a drafter should read a new prompt.
  bool expects_gain(size_t drafter, std::span<const double> chances) const;

  void record_reading(size_t drafter, size_t tokens, double seconds);
  /// The time covers reading what was unread.
  void record_drafting(const DraftPlan& plan, size_t unread, double seconds);
  void record_step(const DraftPlan& plan, double seconds);
  void record_right_guess(size_t drafter);

 private:
  /// The steps that a drafter may lose before it is probed no more, and the most that it can save up.
  static constexpr double kFirstCredit = 2;
  static constexpr double kMostCredit = 16;

  struct Account {
    /// A drafter counts as free until it has been timed twice, so one unlucky measurement cannot shut it out.
    double seconds_to_guess() const { return drafts < 2 ? 0 : guess_seconds; }
    double seconds_to_read(size_t tokens) const;
    void record_guess(double seconds);

    double guess_seconds = 0;
    size_t drafts = 0;
    double read_seconds = 0;
    size_t read_tokens = 0;
    double credit = kFirstCredit;  ///< In plain steps.
  };

  struct Prospect {
    size_t guesses;
    double speedup;
  };

  Prospect best_prospect(const Account& account, std::span<const double> chances) const;
  bool repays_reading(const Account& account, size_t unread, double speedup) const;
  bool is_due_for_probe(const Account& account, const DraftOffer& offer) const;

  StepCosts costs_;
  std::vector<Account> accounts_;
};

}  // namespace lowbit

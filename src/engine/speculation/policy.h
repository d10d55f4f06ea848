#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/speculation/step_costs.h"

namespace lowbit {

/// A drafter's current Drafter::chances and Drafter::backlog.
struct DraftOffer {
  std::vector<double> chances;
  size_t backlog = 0;
};

struct DraftPlan {
  size_t drafter = 0;
  size_t length = 0;  ///< The number of draft tokens; 0 for a plain decode step.
};

/// Chooses the drafter, by index, and the draft length with the most expected tokens per second.
class DraftPolicy {
 public:
  explicit DraftPolicy(size_t drafters) : accounts_(drafters) {}

  DraftPlan plan(std::span<const DraftOffer> offers) const;
  /// Whether a drafter's expected speedup justifies prefilling a new prompt in it.
  bool expects_gain(size_t drafter, std::span<const double> chances) const;

  void record_prefill(size_t drafter, size_t tokens, double seconds);
  /// `seconds` includes the prefill of the backlog.
  void record_drafting(const DraftPlan& plan, size_t backlog, double seconds);
  void record_step(const DraftPlan& plan, double seconds);
  void record_accepted(size_t drafter);

 private:
  /// A drafter's initial and maximum credit: the time, in plain decode steps, that retrying it may waste.
  static constexpr double kFirstCredit = 2;
  static constexpr double kMostCredit = 16;

  struct Account {
    /// A drafter counts as free until it has been timed twice, so one unlucky measurement cannot shut it out.
    double seconds_per_draft_token() const { return drafts < 2 ? 0 : draft_token_seconds; }
    double seconds_to_prefill(size_t tokens) const;
    void record_draft_token(double seconds);

    double draft_token_seconds = 0;
    size_t drafts = 0;
    double prefill_seconds = 0;
    size_t prefill_tokens = 0;
    double credit = kFirstCredit;  ///< In plain decode steps.
  };

  struct Prospect {
    size_t length;
    double speedup;
  };

  Prospect best_prospect(const Account& account, std::span<const double> chances) const;
  bool repays_prefill(const Account& account, size_t backlog, double speedup) const;
  bool is_due_for_probe(const Account& account, const DraftOffer& offer) const;

  StepCosts costs_;
  std::vector<Account> accounts_;
};

}  // namespace lowbit

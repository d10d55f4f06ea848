#include "engine/speculation/policy.h"

#include <algorithm>
#include <cmath>

namespace lowbit {
namespace {

/// A smaller promise is within the error of the estimates.
constexpr double kLeastSpeedup = 1.05;
/// A drafter that has fallen behind must repay its reading within this many tokens.
constexpr double kRepaymentTokens = 64;
/// One that seems to lose is probed with a single guess: this many tokens apart at least, and as far as its credit
/// goes, which grows by this share of each step.
constexpr size_t kLeastProbeGap = 8;
constexpr double kProbeShare = 0.01;

}  // namespace

DraftPlan DraftPolicy::plan(std::span<const DraftOffer> offers) const {
  if (!costs_.knows_plain_step()) return {};
  DraftPlan best;
  double best_speedup = 1;
  for (size_t drafter = 0; drafter < offers.size(); ++drafter) {
    const auto [guesses, speedup] = best_prospect(accounts_[drafter], offers[drafter].chances);
    if (speedup > best_speedup && repays_reading(accounts_[drafter], offers[drafter].unread, speedup)) {
      best = {drafter, guesses};
      best_speedup = speedup;
    }
  }
  for (size_t drafter = 0; drafter < offers.size() && best.guesses == 0; ++drafter) {
    if (is_due_for_probe(accounts_[drafter], offers[drafter])) best = {drafter, 1};
  }
  return best;
}

bool DraftPolicy::expects_gain(size_t drafter, std::span<const double> chances) const {
  if (!costs_.knows_plain_step()) return !chances.empty();
  return best_prospect(accounts_[drafter], chances).guesses > 0;
}

/// A step gives one token, and one more for each guess that is right with all before it.
DraftPolicy::Prospect DraftPolicy::best_prospect(const Account& account, std::span<const double> chances) const {
  Prospect best{0, 1};
  double all_right = 1;
  double tokens = 1;
  for (size_t guesses = 1; guesses <= chances.size(); ++guesses) {
    all_right *= chances[guesses - 1];
    tokens += all_right;
    const double drafting = costs_.in_steps(account.seconds_to_guess()) * static_cast<double>(guesses);
    const double speedup = tokens / (drafting + costs_.of(guesses + 1));
    if (speedup > std::max(best.speedup, kLeastSpeedup)) best = {guesses, speedup};
  }
  return best;
}

bool DraftPolicy::repays_reading(const Account& account, size_t unread, double speedup) const {
  return costs_.in_steps(account.seconds_to_read(unread)) <= kRepaymentTokens * (1 - 1 / speedup);
}

bool DraftPolicy::is_due_for_probe(const Account& account, const DraftOffer& offer) const {
  if (offer.chances.empty() || offer.unread < kLeastProbeGap) return false;
  const double drafting = costs_.in_steps(account.seconds_to_read(offer.unread) + account.seconds_to_guess());
  return drafting + costs_.of(2) - 1 <= account.credit;
}

void DraftPolicy::record_reading(size_t drafter, size_t tokens, double seconds) {
  accounts_[drafter].read_tokens += tokens;
  accounts_[drafter].read_seconds += seconds;
}

void DraftPolicy::record_drafting(const DraftPlan& plan, size_t unread, double seconds) {
  Account& account = accounts_[plan.drafter];
  account.credit -= costs_.in_steps(seconds);
  const auto guesses = static_cast<double>(plan.guesses);
  const double at_least = seconds / (guesses + static_cast<double>(unread));
  account.record_guess(std::max((seconds - account.seconds_to_read(unread)) / guesses, at_least));
}

void DraftPolicy::record_step(const DraftPlan& plan, double seconds) {
  costs_.record(plan.guesses + 1, seconds);
  if (plan.guesses > 0) accounts_[plan.drafter].credit -= costs_.of(plan.guesses + 1) - 1;
  for (Account& account : accounts_) account.credit = std::min(account.credit + kProbeShare, kMostCredit);
}

void DraftPolicy::record_right_guess(size_t drafter) {
  ++accounts_[drafter].credit;
}

/// A short prompt overstates the cost of reading a token, which is never more than that of guessing one.
double DraftPolicy::Account::seconds_to_read(size_t tokens) const {
  if (read_tokens == 0) return 0;
  return static_cast<double>(tokens) * std::min(read_seconds / static_cast<double>(read_tokens), seconds_to_guess());
}

/// Interruptions and cold caches only ever add time, so a far quicker guess is believed and a far slower one is not.
void DraftPolicy::Account::record_guess(double seconds) {
  if (drafts++ == 0 || seconds < guess_seconds / 2) {
    guess_seconds = seconds;
  } else {
    guess_seconds = std::lerp(guess_seconds, std::min(seconds, 2 * guess_seconds), 0.25);
  }
}

}  // namespace lowbit

#include "engine/speculation/policy.h"

#include <algorithm>
#include <cmath>

namespace lowbit {
namespace {

/// A smaller expected speedup is within the error of the estimates.
constexpr double kLeastSpeedup = 1.05;
/// A drafter with a backlog is used only if its speedup repays the prefill within this many tokens.
constexpr double kRepaymentTokens = 64;
/// A drafter that seems to slow decoding is retried with a one-token draft, once its backlog is kLeastProbeGap tokens
/// and its credit covers the cost. Each step adds kProbeShare to the credit.
constexpr size_t kLeastProbeGap = 8;
constexpr double kProbeShare = 0.01;

}  // namespace

DraftPlan DraftPolicy::plan(std::span<const DraftOffer> offers) const {
  if (!costs_.knows_plain_step()) return {};
  DraftPlan best;
  double best_speedup = 1;
  for (size_t drafter = 0; drafter < offers.size(); ++drafter) {
    const auto [length, speedup] = best_prospect(accounts_[drafter], offers[drafter].chances);
    if (speedup > best_speedup && repays_prefill(accounts_[drafter], offers[drafter].backlog, speedup)) {
      best = {drafter, length};
      best_speedup = speedup;
    }
  }
  for (size_t drafter = 0; drafter < offers.size() && best.length == 0; ++drafter) {
    if (is_due_for_probe(accounts_[drafter], offers[drafter])) best = {drafter, 1};
  }
  return best;
}

bool DraftPolicy::expects_gain(size_t drafter, std::span<const double> chances) const {
  if (!costs_.knows_plain_step()) return !chances.empty();
  return best_prospect(accounts_[drafter], chances).length > 0;
}

/// Finds the draft length with the best expected speedup. A step yields one token plus the accepted draft tokens.
DraftPolicy::Prospect DraftPolicy::best_prospect(const Account& account, std::span<const double> chances) const {
  Prospect best{0, 1};
  double all_accepted = 1;
  double tokens = 1;
  for (size_t length = 1; length <= chances.size(); ++length) {
    all_accepted *= chances[length - 1];
    tokens += all_accepted;
    const double drafting = costs_.in_steps(account.seconds_per_draft_token()) * static_cast<double>(length);
    const double speedup = tokens / (drafting + costs_.of(length + 1));
    if (speedup > std::max(best.speedup, kLeastSpeedup)) best = {length, speedup};
  }
  return best;
}

bool DraftPolicy::repays_prefill(const Account& account, size_t backlog, double speedup) const {
  return costs_.in_steps(account.seconds_to_prefill(backlog)) <= kRepaymentTokens * (1 - 1 / speedup);
}

bool DraftPolicy::is_due_for_probe(const Account& account, const DraftOffer& offer) const {
  if (offer.chances.empty() || offer.backlog < kLeastProbeGap) return false;
  const double drafting =
      costs_.in_steps(account.seconds_to_prefill(offer.backlog) + account.seconds_per_draft_token());
  return drafting + costs_.of(2) - 1 <= account.credit;
}

void DraftPolicy::record_prefill(size_t drafter, size_t tokens, double seconds) {
  accounts_[drafter].prefill_tokens += tokens;
  accounts_[drafter].prefill_seconds += seconds;
}

void DraftPolicy::record_drafting(const DraftPlan& plan, size_t backlog, double seconds) {
  Account& account = accounts_[plan.drafter];
  account.credit -= costs_.in_steps(seconds);
  const auto length = static_cast<double>(plan.length);
  const double at_least = seconds / (length + static_cast<double>(backlog));
  account.record_draft_token(std::max((seconds - account.seconds_to_prefill(backlog)) / length, at_least));
}

void DraftPolicy::record_step(const DraftPlan& plan, double seconds) {
  costs_.record(plan.length + 1, seconds);
  if (plan.length > 0) accounts_[plan.drafter].credit -= costs_.of(plan.length + 1) - 1;
  for (Account& account : accounts_) account.credit = std::min(account.credit + kProbeShare, kMostCredit);
}

void DraftPolicy::record_accepted(size_t drafter) {
  ++accounts_[drafter].credit;
}

/// A short prompt overstates the prefill time per token, so that is capped at the time to draft a token.
double DraftPolicy::Account::seconds_to_prefill(size_t tokens) const {
  if (prefill_tokens == 0) return 0;
  return static_cast<double>(tokens) *
         std::min(prefill_seconds / static_cast<double>(prefill_tokens), seconds_per_draft_token());
}

/// Interruptions and cold caches only add time, so a much faster sample replaces the estimate and a slow one is capped.
void DraftPolicy::Account::record_draft_token(double seconds) {
  if (drafts++ == 0 || seconds < draft_token_seconds / 2) {
    draft_token_seconds = seconds;
  } else {
    draft_token_seconds = std::lerp(draft_token_seconds, std::min(seconds, 2 * draft_token_seconds), 0.25);
  }
}

}  // namespace lowbit

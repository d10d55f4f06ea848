#include "engine/pacing/pacer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/thread_sets.h"

namespace lowbit {
namespace {

// These times are in seconds.
constexpr double kReadingInterval = 0.25;
constexpr double kLongestReadingStep = 2;  ///< The most time that one reading counts for.
constexpr double kLongestUnread = 5;
constexpr double kShortestPause = 0.005;  ///< Workers would spin through much of a shorter one.
constexpr double kLongestSleep = 0.05;
constexpr double kMostCatchingUp = 0.5;  ///< Speculation brings tokens late, and then several at once.
constexpr double kTallyTime = 0.5;

/// The lowest duty cycle, which applies once only one thread is left.
constexpr double kLeastDuty = 0.05;

// Under a rate limit, the thread count changes when the busy fraction of the time leaves this range.
constexpr double kLeastBusy = 0.65;
constexpr double kIdealBusy = 0.8;
constexpr double kMostBusy = 0.95;

bool is_known(std::optional<double> reading) {
  return reading && std::isfinite(*reading);
}

void check_limit(const char* name, std::optional<double> limit) {
  if (limit && (!is_known(limit) || *limit <= 0)) fail("the limit on {} must be above 0, not {}", name, *limit);
}

}  // namespace

Pacer::Pacer(ThreadPool& pool, const PacingLimits& limits, ReadSensors sensors, Reporter& reporter, PacingClock clock)
    : pool_(pool),
      tokens_per_second_(limits.tokens_per_second),
      sensors_(std::move(sensors)),
      reporter_(reporter),
      clock_(std::move(clock)),
      threads_for_rate_(pool.size()) {
  const ThreadSets& thread_sets = pool.thread_sets();
  const double least =
      kLeastDuty / std::max(thread_sets.prefill().threads, thread_sets.decode_candidates().front().threads);
  const Readings first = sensors_ ? sensors_() : Readings();
  const auto guard = [&](const char* name, std::optional<double> Readings::* reading, Governor::Settings settings) {
    check_limit(name, settings.limit);
    if (!is_known(first.*reading)) fail("there is a limit on {}, but no reading of it; leave the limit out", name);
    guards_.push_back({name, reading, Governor(settings)});
  };
  check_limit("tokens per second", tokens_per_second_);
  if (limits.celsius) guard("temperature", &Readings::celsius, {*limits.celsius, 3, 10, least});
  if (limits.watts) guard("power", &Readings::watts, {*limits.watts, 0.15 * *limits.watts, 0, least});
  if (limits.headroom) guard("thermal headroom", &Readings::headroom, {*limits.headroom, 0.06, 10, least});
}

Pacer::~Pacer() {
  pool_.set_limit(pool_.size());
}

std::function<void(size_t)> Pacer::begin_reply(std::function<bool()> is_cancelled) {
  working_since_ = read_at_ = clock_.now();
  excess_work_ = 0;
  due_.reset();
  full_threads_ = pool_.thread_sets().prefill().threads;
  // Discard one reading, or an energy counter would average the idle time before this reply into the next.
  if (!guards_.empty()) sensors_();
  for (Guard& guard : guards_) guard.governor.forget_trend();
  shed_threads();
  return [this, is_cancelled = std::move(is_cancelled)](size_t reply_tokens) { pace(reply_tokens, is_cancelled); };
}

void Pacer::pace(size_t reply_tokens, const std::function<bool()>& is_cancelled) {
  const double worked = clock_.now() - working_since_;
  full_threads_ = (reply_tokens == 0 ? pool_.thread_sets().prefill() : pool_.thread_sets().best_for(1)).threads;
  const int threads = std::min(pool_.active(), full_threads_);
  // The duty cycle: the fraction of the time in which the threads may work.
  const auto duty = [&] { return std::min(1.0, allowance() / threads); };
  excess_work_ += worked * (1 - duty());
  if (tokens_per_second_) schedule(reply_tokens, worked, threads);
  while (!is_cancelled || !is_cancelled()) {
    read_sensors();
    const double now = clock_.now();
    const double to_cool = excess_work_ / duty();
    const double pause = std::max(to_cool < kShortestPause ? 0 : to_cool, due_.value_or(now) - now);
    if (pause <= 0) break;
    clock_.sleep(std::min(pause, kLongestSleep));
    excess_work_ = std::max(0.0, excess_work_ - (clock_.now() - now) * duty());
    if (pause <= kLongestSleep) break;
  }
  shed_threads();
  working_since_ = clock_.now();
}

void Pacer::schedule(size_t reply_tokens, double worked, int threads) {
  const double now = clock_.now();
  if (reply_tokens == 0 || !due_) {
    due_ = reply_tokens == 0 ? std::nullopt : std::optional(now);
    tally_ = {};
    return;
  }
  due_ = std::max(*due_ + static_cast<double>(reply_tokens) / *tokens_per_second_, now - kMostCatchingUp);
  // A tally must cover whole steps. The later tokens of a speculative step arrive with almost no work.
  const bool begins_step = 2 * worked * static_cast<double>(tally_.tokens) >= tally_.seconds;
  if (begins_step) fit_threads_to_rate();
  tally_.tokens += reply_tokens;
  tally_.seconds += worked;
  tally_.thread_seconds += worked * threads;
}

void Pacer::fit_threads_to_rate() {
  const double allotted = static_cast<double>(tally_.tokens) / *tokens_per_second_;
  if (std::max(allotted, tally_.seconds) < kTallyTime) return;
  const Tally tally = std::exchange(tally_, {});
  const double busy = tally.seconds / allotted;
  if (busy >= kLeastBusy && busy <= kMostBusy) return;
  const double needed = std::ceil(tally.thread_seconds / allotted / kIdealBusy);
  threads_for_rate_ = static_cast<int>(std::clamp<double>(needed, 1, pool_.size()));
}

void Pacer::read_sensors() {
  const double now = clock_.now();
  if (guards_.empty() || now - read_at_ < kReadingInterval) return;
  const double seconds = std::min(now - std::exchange(read_at_, now), kLongestReadingStep);
  const Readings readings = sensors_();
  for (Guard& guard : guards_) update(guard, readings.*guard.reading, seconds);
}

void Pacer::update(Guard& guard, std::optional<double> reading, double seconds) {
  if (!is_known(reading)) {
    guard.seconds_unread += seconds;
    if (guard.seconds_unread < kLongestUnread) return;
    fail("the {} can no longer be read, so its limit cannot be kept; leave the limit out", guard.name);
  }
  guard.governor.update(*reading, std::min(seconds + std::exchange(guard.seconds_unread, 0), kLongestReadingStep));
  if (guard.governor.is_overwhelmed() && !std::exchange(guard.has_warned, true)) {
    reporter_.notice(
        fmt::format("the {} is above its limit even at the slowest pace; it reads {:.3g}", guard.name, *reading));
  }
}

void Pacer::shed_threads() {
  const int for_guards = allowance() < full_threads_ ? static_cast<int>(std::ceil(allowance())) : pool_.size();
  pool_.set_limit(std::min(for_guards, due_ ? threads_for_rate_ : pool_.size()));
}

double Pacer::allowance() const {
  double effort = 1;
  for (const Guard& guard : guards_) effort = std::min(effort, guard.governor.effort());
  return std::max(effort * full_threads_, kLeastDuty);
}

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "base/reporter.h"
#include "base/thread_pool.h"
#include "engine/pacing/governor.h"
#include "engine/pacing/readings.h"

namespace lowbit {

/// Each is optional, and above 0.
struct PacingLimits {
  std::optional<double> tokens_per_second{};  ///< Of replies. Prompts are held only to the others.
  std::optional<double> celsius{};
  std::optional<double> watts{};
  std::optional<double> headroom{};
};

/// Keeps generation within limits, by shedding a pool's threads and by pausing. It never changes a result.
/// The pool and the reporter must outlive it.
class Pacer {
 public:
  /// A limit for which `sensors` gives no reading is an Error: here, or later if the reading is lost for some seconds.
  Pacer(ThreadPool& pool, const PacingLimits& limits, ReadSensors sensors, Reporter& reporter,
        PacingClock clock = PacingClock::real());
  ~Pacer();
  Pacer(const Pacer&) = delete;
  Pacer& operator=(const Pacer&) = delete;

  /// Call just before each reply; the result is its GenerationHooks::pace. That takes 0 after a batch of the prompt, or
  /// the number of reply tokens about to be handed on. A pause ends within 50 ms of `is_cancelled` turning true.
  std::function<void(size_t reply_tokens)> begin_reply(std::function<bool()> is_cancelled = {});

 private:
  /// A limit on one of the readings.
  struct Guard {
    const char* name;
    std::optional<double> Readings::* reading;
    Governor governor;
    double seconds_unread = 0;
    bool has_warned = false;
  };

  /// Some reply tokens, and the time in which they were computed.
  struct Tally {
    size_t tokens = 0;
    double seconds = 0;
    double thread_seconds = 0;
  };

  void pace(size_t reply_tokens, const std::function<bool()>& is_cancelled);
  void schedule(size_t reply_tokens, double worked, int threads);
  void fit_threads_to_rate();
  void read_sensors();
  void update(Guard& guard, std::optional<double> reading, double seconds);
  void shed_threads();
  /// How many threads' worth of work the guards allow.
  double allowance() const;

  ThreadPool& pool_;
  const std::optional<double> tokens_per_second_;
  const ReadSensors sensors_;
  Reporter& reporter_;
  const PacingClock clock_;
  std::vector<Guard> guards_;

  double working_since_ = 0;
  double read_at_ = 0;
  double excess_work_ = 0;     ///< Seconds of work beyond the duty, which pauses pay off.
  std::optional<double> due_;  ///< When the latest token may go; empty during a prompt.
  Tally tally_;
  int threads_for_rate_;
  int full_threads_ = 1;  ///< Those that the current phase would have at full speed.
};

}  // namespace lowbit

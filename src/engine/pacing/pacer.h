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

/// Each limit is optional, and must be above 0.
struct PacingLimits {
  std::optional<double> tokens_per_second{};  ///< Limits decode only; the other limits also apply to prefill.
  std::optional<double> celsius{};
  std::optional<double> watts{};
  std::optional<double> headroom{};
};

/// Throttles generation to stay within limits, by using fewer threads and by pausing. It never changes a result. The
/// pool and the reporter must outlive it.
class Pacer {
 public:
  /// A limit for which `sensors` gives no reading is an Error: here, or later if the reading is lost for some seconds.
  Pacer(ThreadPool& pool, const PacingLimits& limits, ReadSensors sensors, Reporter& reporter,
        PacingClock clock = PacingClock::real());
  ~Pacer();
  Pacer(const Pacer&) = delete;
  Pacer& operator=(const Pacer&) = delete;

  /// Call just before each reply, and use the result as GenerationHooks::pace. Its argument is 0 after a prefill batch,
  /// or else the number of reply tokens about to be emitted. A pause ends within 50 ms of `is_cancelled` turning true.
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
  double excess_work_ = 0;     ///< Seconds worked beyond the duty cycle, to be made up by pausing.
  std::optional<double> due_;  ///< When the latest token may be emitted; empty during prefill.
  Tally tally_;
  int threads_for_rate_;
  int full_threads_ = 1;  ///< The current phase's thread count without throttling.
};

}  // namespace lowbit

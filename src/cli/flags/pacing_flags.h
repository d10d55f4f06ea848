#pragma once

#include <filesystem>

#include "cli/options.h"
#include "engine/pacing/pacer.h"

namespace lowbit {

/// --max-tps, --max-temp and --max-watts. A command uses them so:
///
///     pacing_.declare(options);
///     pacing_.check();                                       // before the model is fetched
///     Pacer pacer = pacing_.pacer(engine.pool(), reporter);   // once
///     hooks.pace = pacer.begin_reply(hooks.is_cancelled);    // just before each reply
class PacingFlags {
 public:
  void declare(Options& options);
  bool given() const { return limits_.tokens_per_second || limits_.celsius || limits_.watts; }

  /// An Error if a limit has no sensor here.
  void check() const;
  /// A notice names the sensor of each limit. Without limits, the pacer does nothing.
  Pacer pacer(ThreadPool& pool, Reporter& reporter) const;

 private:
  PacingLimits limits_;
};

/// The folder that holds sys/class: "/", unless LOWBIT_SENSOR_ROOT names another.
std::filesystem::path sensor_root();

}  // namespace lowbit

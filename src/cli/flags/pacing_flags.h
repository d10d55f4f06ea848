#pragma once

#include "cli/options.h"
#include "engine/pacing/pacer.h"

namespace lowbit {

/// --max-tps, --max-temp, --max-watts and --stay-cool. A command uses them so:
///
///     pacing_.declare(options);
///     pacing_.check();                                       // before the model is fetched
///     Pacer pacer = pacing_.pacer(engine.pool(), reporter);   // once
///     hooks.pace = pacer.begin_reply(hooks.is_cancelled);    // just before each reply
class PacingFlags {
 public:
  void declare(Options& options);
  bool given() const { return limits_.tokens_per_second || limits_.celsius || limits_.watts || limits_.headroom; }

  /// An Error if a limit has no sensor here.
  void check() const;
  /// A notice names the sensor of each limit. Without limits, the pacer does nothing.
  Pacer pacer(ThreadPool& pool, Reporter& reporter) const;

 private:
  PacingLimits limits_;
};

}  // namespace lowbit

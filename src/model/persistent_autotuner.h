#pragma once

#include <cstddef>

#include "base/stopwatch.h"
#include "ops/autotuner.h"

namespace lowbit {

/// An Autotuner that starts from this CPU's tuning file, and writes its choices back.
class PersistentAutotuner : public Autotuner {
 public:
  /// Choices that were made within fixed limits hold only there, and those for weights that fit the processor's caches
  /// only for such weights. So in those cases the file is left alone.
  PersistentAutotuner(const TuningOptions& options, size_t weight_bytes);
  ~PersistentAutotuner();
  PersistentAutotuner(const PersistentAutotuner&) = delete;
  PersistentAutotuner& operator=(const PersistentAutotuner&) = delete;

  /// Call it between steps, for a process that may be killed. It writes at most twice a minute.
  void save_if_due();

  static constexpr size_t kLeastWeightBytes = size_t{64} << 20;

 private:
  PersistentAutotuner(bool uses_file, const TuningOptions& options);

  bool uses_file_;
  Stopwatch since_saved_;
};

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "ops/autotuner.h"
#include "ops/linear.h"

namespace lowbit {

/// One way to compute a Linear's product. All give the same bits.
struct KernelChoice {
  const MatmulKernel* kernel = nullptr;
  MemoryAccess access{};
  /// If not null, the workers that are assigned to the matrix unit run this kernel, and the others run `kernel`.
  const MatmulKernel* matrix_kernel = nullptr;

  /// Such as "avx2 fused, streams=4, prefetch=0".
  std::string name() const;
};

/// The kernels that could be the fastest for this batch size, likeliest first.
std::vector<const MatmulKernel*> plausible_kernels(const Linear& linear, BatchSizeBucket tokens,
                                                   const TuningOptions& options);

/// The `plausible_kernels`, each with every MemoryAccess that has been fastest on some CPU, likeliest first.
std::vector<KernelChoice> kernel_choices(const Linear& linear, BatchSizeBucket tokens, const TuningOptions& options);

/// A Race whose candidates are KernelChoices.
struct KernelRace {
  KernelRace(Autotuner& autotuner, const std::string& name, std::vector<KernelChoice> candidates);

  const KernelChoice& leader() const { return choices[race.leader()]; }

  /// Calls `compute(choice)` and times it. Work under 128 KB is too short to time, and uses the leader.
  template <class Compute>
  void run(uint64_t work, size_t bytes, const Compute& compute) const {
    constexpr size_t kLeastTimedBytes = size_t{128} * 1024;
    if (bytes < kLeastTimedBytes) return compute(leader());
    run_timed(race, work, [&](size_t candidate) { compute(choices[candidate]); });
  }

  std::vector<KernelChoice> choices;
  Race& race;
};

}  // namespace lowbit

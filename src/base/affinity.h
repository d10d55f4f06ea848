#pragma once

#include <span>
#include <vector>

namespace lowbit {

/// The logical CPUs that the calling thread may run on, in ascending order.
std::vector<int> allowed_cpus();

/// Keeps the calling thread on those of `cpus` that it was allowed already, and in the end gives it back the others.
/// Does nothing if there are none, or where the system has no such thing.
class ScopedAffinity {
 public:
  explicit ScopedAffinity(std::span<const int> cpus);
  ~ScopedAffinity();
  ScopedAffinity(const ScopedAffinity&) = delete;
  ScopedAffinity& operator=(const ScopedAffinity&) = delete;

 private:
  std::vector<int> before_;  ///< Empty if nothing was changed.
};

}  // namespace lowbit

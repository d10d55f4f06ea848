#pragma once

#include <span>
#include <vector>

namespace lowbit {

/// Restricts the calling thread to those of `cpus` that it is already allowed, and restores its affinity when
/// destroyed. Does nothing if there are none, or if the system has no thread affinity.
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

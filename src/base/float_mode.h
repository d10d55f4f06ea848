#pragma once

#include <cstdint>

namespace lowbit {

/// While it lives, this thread rounds to nearest, keeps denormals and traps on nothing, whatever the host program
/// has chosen. Denormals stay because x86 and Arm disagree on which results to flush.
class StandardFloatMode {
 public:
  StandardFloatMode();
  ~StandardFloatMode();
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
  uint64_t host_mode_;
};

}  // namespace lowbit

#pragma once

#include <cstdint>
#include <string_view>

namespace lowbit {

/// Receives notices and progress for the user, since the library never prints. This base class discards them.
class Reporter {
 public:
  virtual ~Reporter() = default;

  /// A choice made on the user's behalf, such as a lossy default.
  virtual void notice(std::string_view /*message*/) {}

  /// Bytes done of a long task. The last call has `done == total`.
  virtual void progress(std::string_view /*task*/, uint64_t /*done*/, uint64_t /*total*/) {}

  /// Called often during a wait that reports no progress. Like `progress`, it may cancel the task by throwing.
  virtual void waiting() {}
};

}  // namespace lowbit

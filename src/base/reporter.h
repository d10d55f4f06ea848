#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace lowbit {

/// A rounding that applies because the user named no format.
struct LossyDefault {
  std::string subject;  ///< Such as "the KV cache".
  std::string format;
  std::string remedy;  ///< The setting that avoids it, such as "--kv f32".
};

/// "rounding A to X and B to Y; REMEDIES avoids that".
std::string describe(std::span<const LossyDefault> defaults);

/// Receives notices and progress for the user, since the library never prints. This base class discards them.
class Reporter {
 public:
  virtual ~Reporter() = default;

  /// A choice made on the user's behalf, such as a repair of the model's files.
  virtual void notice(std::string_view /*message*/) {}

  /// A model reports those of its weights, and a context the others. Unless this is overridden, each call is a notice.
  virtual void lossy_defaults(std::span<const LossyDefault> defaults) {
    if (!defaults.empty()) notice(describe(defaults));
  }

  /// Bytes done of a long task. The last call has `done == total`.
  virtual void progress(std::string_view /*task*/, uint64_t /*done*/, uint64_t /*total*/) {}

  /// Called often during a wait that reports no progress. Like `progress`, it may cancel the task by throwing.
  virtual void waiting() {}
};

}  // namespace lowbit

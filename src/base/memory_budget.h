#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "os/memory.h"

/// How much more memory this process can take. Linux grants more than it has and then kills, so work asks here first.
namespace lowbit {

class OutOfMemory : public Error {
 public:
  explicit OutOfMemory(const std::string& message) : Error(message, ErrorCode::out_of_memory) {}
  /// The message is "SHORTAGE; REMEDY".
  OutOfMemory(std::string shortage, std::string_view remedy, std::string_view purpose)
      : Error(fmt::format("{}; {}", shortage, remedy), ErrorCode::out_of_memory),
        shortage_(std::move(shortage)),
        purpose_(purpose) {}

  /// These are empty unless `require_room` threw it.
  const std::string& shortage() const { return shortage_; }
  const std::string& purpose() const { return purpose_; }

 private:
  std::string shortage_;
  std::string purpose_;
};

/// What the system has, or else what the process has yet to use of $LOWBIT_MEMORY_MB.
std::optional<os::MemoryRoom> memory_room();

/// Throws OutOfMemory, with both figures, unless `bytes` more fit. `purpose` follows "needed for".
void require_room(const std::optional<os::MemoryRoom>& room, double bytes, std::string_view purpose,
                  std::string_view remedy);
/// In both that room and os::address_room().
void require_memory(double bytes, std::string_view purpose, std::string_view remedy);
/// The most that `require_memory` would grant. Infinity where the system does not say.
double available_memory();
/// From now on, every check leaves this many bytes free, for a user that keeps its own count.
void set_memory_aside(double bytes);

}  // namespace lowbit

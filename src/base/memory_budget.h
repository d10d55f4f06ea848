#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "base/error.h"

/// How much more memory this process can take. Linux grants more than it has and then kills, so work asks here first.
/// Bytes are doubles, since an absurd request may overflow any integer. `root` is "/", or a made-up tree in tests.
namespace lowbit {

class OutOfMemory : public Error {
 public:
  explicit OutOfMemory(const std::string& message) : Error(message, ErrorCode::out_of_memory) {}
};

struct MemoryRoom {
  double bytes;
  /// What sets it, as in "under the control group's limit".
  std::string_view bound;
};

/// The least of what the machine has and what this process's control groups allow. The page cache and free swap count
/// as room. Nothing where the system does not say.
std::optional<MemoryRoom> system_memory_room(const std::filesystem::path& root);
/// That, or else what the process has yet to use of $LOWBIT_MEMORY_MB.
std::optional<MemoryRoom> memory_room();
/// Under RLIMIT_AS and RLIMIT_DATA, which count what is reserved and never touched. Nothing without such a limit.
std::optional<MemoryRoom> address_room();

/// Throws OutOfMemory, with both figures, unless `bytes` more fit. `purpose` follows "needed for".
void require_room(const std::optional<MemoryRoom>& room, double bytes, std::string_view purpose,
                  std::string_view remedy);
/// In both kinds of room.
void require_memory(double bytes, std::string_view purpose, std::string_view remedy);
/// The most that `require_memory` would grant. Infinity where the system does not say.
double available_memory();
/// From now on, every check leaves this many bytes free, for a user that keeps its own count.
void set_memory_aside(double bytes);

/// For a program that runs for long: freed memory that the allocator keeps still counts against the limits above.
void keep_allocator_from_hoarding();
/// Hands the allocator's free pages back to the system. It walks the whole heap.
void return_free_pages();

}  // namespace lowbit

#pragma once

#include <filesystem>
#include <optional>

#include "os/memory.h"

namespace lowbit::os {

/// The least of what the machine has and what this process's control groups allow. The page cache and free swap count
/// as room. `root` is "/", or a made-up tree in tests.
std::optional<MemoryRoom> memory_room_under(const std::filesystem::path& root);

}  // namespace lowbit::os

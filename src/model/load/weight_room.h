#pragma once

#include <optional>
#include <span>

#include "base/memory_budget.h"
#include "model/model.h"

namespace lowbit {

/// The `purpose` of the OutOfMemory that `require_room_for_weights` throws.
inline constexpr std::string_view kWeightsPurpose = "the weights";

/// An Error if the weights do not fit in memory. Tiles mapped from a packed file are page cache, and do not count.
void require_room_for_weights(const std::optional<os::MemoryRoom>& room, const Checkpoint& checkpoint,
                              std::span<const TensorReport> tensors);

}  // namespace lowbit

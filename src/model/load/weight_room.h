#pragma once

#include <optional>
#include <span>

#include "base/memory_budget.h"
#include "model/model.h"

namespace lowbit {

/// Refuses weights that do not fit. Tiles that are used where they lie in a packed file are page cache, and take none.
void require_room_for_weights(const std::optional<MemoryRoom>& room, const Checkpoint& checkpoint,
                              std::span<const TensorReport> tensors);

}  // namespace lowbit

#include "model/load/weight_room.h"

#include <algorithm>

#include "io/checkpoint.h"
#include "io/packed/manifest.h"

namespace lowbit {
namespace {

bool is_used_in_place(const Checkpoint& checkpoint, const TensorReport& report) {
  const Tensor* tensor = checkpoint.find_tensor(report.name);
  const StoredTensor* stored = tensor != nullptr ? checkpoint.stored(*tensor) : nullptr;
  return stored != nullptr && std::ranges::any_of(stored->matrices, [&](const StoredMatrix& matrix) {
           return matrix.format->name == report.format && to_string(matrix.layout) == report.layout;
         });
}

}  // namespace

void require_room_for_weights(const std::optional<os::MemoryRoom>& room, const Checkpoint& checkpoint,
                              std::span<const TensorReport> tensors) {
  double bytes = 0;
  for (const TensorReport& tensor : tensors) {
    // Vectors have no layout, and have been read already.
    if (!tensor.layout.empty() && !is_used_in_place(checkpoint, tensor)) bytes += static_cast<double>(tensor.bytes);
  }
  require_room(room, bytes, kWeightsPurpose,
               "use a smaller model or fewer bits, or a file that lowbit pack has made for this CPU");
}

}  // namespace lowbit

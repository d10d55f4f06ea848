#include "convert/gguf_rotations.h"

#include <map>
#include <optional>
#include <string>

#include "base/error.h"
#include "io/rotation_list.h"

namespace lowbit {

void write_gguf_rotations(const Checkpoint& checkpoint, const ModelPlan& plan, GgufWriter& gguf) {
  std::optional<RotationList> list = read_rotation_list(checkpoint);
  if (!list) return;
  list->matrices.clear();
  list->tables.clear();
  if (plan.stack->embedding.rotation) list->tables.insert("token_embd.weight");
  if (plan.stack->head.exact.weights().rotation && !list->has_tied_head) list->matrices.insert("output.weight");

  std::map<std::string, bool> is_rotated;
  for (const PlannedMatrix& matrix : plan.matrices) {
    if (matrix.linear == nullptr) continue;
    const std::string& name = matrix.gguf_tensor.empty() ? plan.gguf_names.at(matrix.rows.tensor) : matrix.gguf_tensor;
    const bool rotates = matrix.linear->weights().rotation != nullptr;
    if (is_rotated.try_emplace(name, rotates).first->second != rotates)
      fail("GGUF needs all or none of the experts of tensor {} to be rotated; keep a .lowbit file", name);
    if (!rotates) continue;
    list->matrices.insert(name);
    // A rotation mixes the heads, so their columns cannot be moved to GGUF's order.
    list->keeps_head_order |= matrix.column_tiling.heads != 0;
  }
  if (list->matrices.empty()) fail("GGUF cannot list a rotation of the embedding table alone; keep a .lowbit file");
  write_rotation_list(*list, gguf);
}

}  // namespace lowbit

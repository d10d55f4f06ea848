#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "io/checkpoint.h"
#include "io/rotation_list.h"
#include "model/load/plan.h"
#include "model/tensor_name.h"
#include "ops/hadamard.h"

namespace lowbit {

/// Gives the tensors of a checkpoint's RotationList their InputRotation. Those with the same rotation get one object,
/// by which a Multiplier knows that they can share a rotated input.
class Rotations {
 public:
  explicit Rotations(const Checkpoint& checkpoint);

  /// These are null for a tensor that is not rotated. `input_tiling` is the order of the heads of the matrix's input,
  /// if that is not a folder's.
  std::shared_ptr<const InputRotation> of_matrix(const Tensor& tensor, const HeadTiling& input_tiling = {});
  std::shared_ptr<const InputRotation> of_embedding(const Tensor& tensor, bool is_also_head);

  /// An Error if a listed tensor was not asked for, unless it is in a prediction layer, which follows the `layers`.
  void refuse_leftovers(size_t layers) const;

 private:
  /// Whether each listed tensor has been asked for, by its name without wrappers.
  using Listed = std::map<std::string, bool, std::less<>>;

  static bool take(Listed& listed, const Tensor& tensor);
  std::shared_ptr<const InputRotation> rotation_for(const Tensor& tensor, const HeadTiling& tiling);

  std::string origin_;
  RotationList list_;
  Listed matrices_;
  Listed tables_;
  /// By the number of inputs, and by HeadTiling::groups.
  std::map<std::pair<size_t, size_t>, std::shared_ptr<const InputRotation>> made_;
};

/// For a folder that is written as GGUF: adds the keys that list its rotated tensors, if it has any.
void write_gguf_rotations(const Checkpoint& checkpoint, const ModelPlan& plan, GgufWriter& gguf);

}  // namespace lowbit

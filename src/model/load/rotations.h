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
#include "model/tensor_name.h"
#include "ops/input_rotation.h"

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

  /// Lets the list have matrices whose names start so, though nothing asks for them.
  void pass_over(std::string_view prefix);
  /// An Error if a listed tensor was neither asked for nor passed over.
  void refuse_leftovers() const;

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

}  // namespace lowbit

#include "model/load/rotations.h"

#include <vector>

#include "base/error.h"
#include "io/printable.h"
#include "model/load/tensor_source.h"

namespace lowbit {

Rotations::Rotations(const Checkpoint& checkpoint)
    : origin_(checkpoint.path().string()), list_(read_rotation_list(checkpoint).value_or(RotationList())) {
  for (const std::string& name : list_.matrices) matrices_.emplace(without_wrappers(name), false);
  for (const std::string& name : list_.tables) tables_.emplace(without_wrappers(name), false);
}

bool Rotations::take(Listed& listed, const Tensor& tensor) {
  const auto found = listed.find(without_wrappers(tensor.name));
  if (found != listed.end()) found->second = true;
  return found != listed.end();
}

std::shared_ptr<const InputRotation> Rotations::of_matrix(const Tensor& tensor, const HeadTiling& input_tiling) {
  if (!take(matrices_, tensor)) return nullptr;
  return rotation_for(tensor, list_.keeps_head_order ? input_tiling : HeadTiling());
}

std::shared_ptr<const InputRotation> Rotations::of_embedding(const Tensor& tensor, bool is_also_head) {
  const bool is_rotated = take(tables_, tensor);
  if (list_.has_tied_head != (is_rotated && is_also_head)) {
    fail("{} must set tied_output if and only if its rotated embedding table is its head too; convert the model again",
         origin_);
  }
  return is_rotated ? rotation_for(tensor, {}) : nullptr;
}

std::shared_ptr<const InputRotation> Rotations::rotation_for(const Tensor& tensor, const HeadTiling& tiling) {
  const size_t inputs = tensor.shape.back();
  std::shared_ptr<const InputRotation>& made = made_[{inputs, tiling.groups}];
  if (made) return made;
  if (inputs % list_.block != 0) {
    fail("{} rotates tensor '{}' in Hadamard blocks of {}, which do not divide its {} inputs; convert the model again",
         origin_, printable(tensor.name), list_.block, inputs);
  }
  if (!list_.signs.empty() && !list_.signs.contains(inputs)) {
    fail("{} has no Hadamard signs for the {} inputs of tensor '{}'; convert the model again", origin_, inputs,
         printable(tensor.name));
  }
  InputRotation rotation{list_.block, list_.signs.empty() ? std::vector<float>(inputs, 1) : list_.signs.at(inputs)};
  if (tiling.groups != 0) {
    rotation.source_heads.resize(tiling.heads);
    for (size_t head = 0; head < tiling.heads; ++head)
      rotation.source_heads[head] = tiling.gguf_index(head * tiling.head_size) / tiling.head_size;
  }
  made = std::make_shared<const InputRotation>(std::move(rotation));
  return made;
}

void Rotations::pass_over(std::string_view prefix) {
  for (auto& [name, is_taken] : matrices_) is_taken |= name.starts_with(prefix);
}

void Rotations::refuse_leftovers() const {
  for (const Listed* listed : {&matrices_, &tables_}) {
    for (const auto& [name, is_taken] : *listed) {
      if (is_taken) continue;
      fail("{} lists '{}' for a Hadamard rotation, but that is not {}; convert the model again", origin_,
           printable(name), listed == &tables_ ? "its embedding table" : "a projection or the head of the model");
    }
  }
}

}  // namespace lowbit

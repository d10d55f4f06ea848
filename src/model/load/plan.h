#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "model/load/packing.h"
#include "model/load/read_spec.h"
#include "model/model.h"

namespace lowbit {

class MappedFile;

struct PlannedMatrix {
  SourceRows rows;
  const Format* format;
  /// Where its bias lies, if it has one: stacked weights may have their biases in a tensor each.
  std::optional<SourceRows> bias{};
  float bias_scale = 1;  ///< What the stored bias is multiplied by.
};

/// What loading a checkpoint would do, whatever the instruction set. It points into the checkpoint.
struct ModelPlan : ModelSettings {
  /// In the order of their use in a step, with the embedding table beside the head, which it often is.
  std::vector<PlannedMatrix> matrices;
  /// Every tensor that the model uses, and what GGUF calls it.
  std::map<const Tensor*, std::string> gguf_names;
  /// Those, and the unused ones, in the checkpoint's order.
  std::vector<const Tensor*> tensors{};
  /// Once quantizing has put tensors of its own in the plan: the file that they lie in.
  const MappedFile* revised = nullptr;

  bool is_in_layer(const PlannedMatrix& matrix) const { return gguf_names.at(matrix.rows.tensor).starts_with("blk."); }
};

/// Checks all that loading checks short of reading the matrices, and gives the same notices.
ModelPlan plan_model(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool, Reporter& reporter);

}  // namespace lowbit

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "model/load/gpt_oss_experts.h"
#include "model/load/packing.h"
#include "model/load/read_spec.h"
#include "model/model.h"
#include "model/stack.h"
#include "model/tensor_name.h"

namespace lowbit {

class MappedFile;

struct PlannedMatrix {
  SourceRows rows;
  const Format* format;
  bool has_open_format = false;  ///< See FormatPolicy::has_open_format.
  /// The rows of its bias, if any. Fused weights may have a separate bias tensor for each matrix.
  std::optional<SourceRows> bias{};
  float bias_scale = 1;  ///< What the stored bias is multiplied by.
  /// The matrix in ModelPlan::stack. Null for the embeddings, the head and the factors of a low-rank branch.
  const Linear* linear = nullptr;
  size_t rope_head = 0;  ///< As in MatrixName.
  HeadTiling row_tiling{};
  HeadTiling column_tiling{};
  bool is_expert = false;
  /// Set if GGUF does not have the matrix in the same tensor as a folder: the name of the one that holds it alone, or
  /// that stacks it for all experts.
  std::string gguf_tensor{};
};

struct PlannedParameter {
  ParameterName name;
  const Parameter* values;  ///< In ModelPlan::stack.
};

/// What loading a checkpoint would do, whatever the instruction set. It points into the checkpoint.
struct ModelPlan : ModelSettings {
  /// In the order of their use in a step, except that the embedding table is next to the head, as they are often tied.
  std::vector<PlannedMatrix> matrices;
  /// Every tensor that the model uses, and what GGUF calls it.
  std::map<const Tensor*, std::string> gguf_names;
  /// All tensors, used or not, in the checkpoint's order.
  std::vector<const Tensor*> tensors{};
  /// The blocks and their tensor table. Its matrices are not packed unless calibration packs them.
  std::shared_ptr<Stack> stack{};
  /// Where each of the stack's norms comes from.
  std::map<const Norm*, const Tensor*> norms{};
  std::map<const Tensor*, PlannedParameter> parameters{};
  /// Owns those of `tensors` that the checkpoint has in another arrangement.
  std::shared_ptr<const GptOssExperts> views{};
  /// The file that holds the tensors that the quantizer has put in the plan, if any.
  const MappedFile* revised = nullptr;
  bool omits_prediction_layer = false;  ///< As in LoadOptions.
  bool rescales_channels = false;       ///< Whether the quantizer has smoothed it.

  /// For a tensor that the model uses. Parameters and experts' biases may have two dimensions too.
  bool holds_matrices(const Tensor& tensor) const {
    return tensor.holds_matrices() && !parameters.contains(&tensor) && !gguf_names.at(&tensor).ends_with(".bias");
  }
  /// The size of the matrices in their planned formats, which is nearly all of a loaded model or a packed file.
  uint64_t matrix_bytes() const {
    uint64_t bytes = 0;
    for (const PlannedMatrix& matrix : matrices)
      bytes += matrix.rows.count * matrix.format->bytes_for(matrix.rows.inputs());
    return bytes;
  }
  /// The output head, which may be the embedding table. Null in an embedder.
  const PlannedMatrix* head() const;
  const std::string& gguf_name_of(const PlannedMatrix& matrix) const {
    return matrix.gguf_tensor.empty() ? gguf_names.at(matrix.rows.tensor) : matrix.gguf_tensor;
  }
  bool is_in_layer(const PlannedMatrix& matrix) const { return gguf_names.at(matrix.rows.tensor).starts_with("blk."); }
};

/// Runs all of loading's checks that do not read the matrices, and gives the same notices.
ModelPlan plan_model(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool, Reporter& reporter);

}  // namespace lowbit

#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lab/quantize/dense.h"
#include "model/load/plan.h"

namespace lowbit {

/// Reads a planned model's weights as f32, from any container. A NaN or an infinity is an Error that says where.
class ModelReader {
 public:
  using RowVisitor = std::function<void(size_t row, const float* values)>;

  ModelReader(const Checkpoint& checkpoint, const ModelPlan& plan, const ComputeContext& compute);

  const ModelPlan& plan() const { return plan_; }
  const ComputeContext& compute() const { return compute_; }
  /// One of the matrices outside the layers.
  const SourceRows& matrix(std::string_view gguf_name) const;
  const SourceRows& embedding() const { return matrix("token_embd.weight"); }
  /// For a matrix of the plan's stack.
  const PlannedMatrix& planned(const Linear& linear) const { return *by_linear_.at(&linear); }
  /// What the model has under a matrix's name with this in place of "weight"; null if nothing.
  const Tensor* beside(const Tensor& matrix, std::string_view suffix) const;

  /// Shows the rows as they are stored, from any thread.
  void visit(const SourceRows& rows, const RowVisitor& visitor) const;
  /// The rows as they act: with any scales and low-rank branch merged in.
  void read(const SourceRows& rows, const Matrix& weights) const;
  static std::vector<float> read_vector(const Tensor& tensor);

  /// Reads every vector and matrix, only to name a NaN or an infinity early. Packing checks the matrices that it
  /// converts, so those may be left out.
  void check_finite(bool converted_too) const;

  /// What loading adds to a norm's stored weights.
  float norm_offset() const;

 private:
  const Tensor* find(std::string_view gguf_name) const;
  void decode(const SourceRows& rows, const Matrix& values) const;

  const Checkpoint& checkpoint_;
  const ModelPlan& plan_;
  ComputeContext compute_;
  std::map<std::string_view, const Tensor*> by_gguf_name_;
  std::map<const Linear*, const PlannedMatrix*> by_linear_;
};

}  // namespace lowbit

#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lab/quantize/dense_layer.h"

namespace lowbit {

/// Reads a planned model's weights as f32, from any container. A NaN or an infinity is an Error that says where.
class ModelReader {
 public:
  using RowVisitor = std::function<void(size_t row, const float* values)>;

  ModelReader(const Checkpoint& checkpoint, const ModelPlan& plan, const Processor& processor);

  const ModelPlan& plan() const { return plan_; }
  const Processor& processor() const { return processor_; }
  const SourceRows& embedding() const;
  /// What the model has under a matrix's name with this in place of "weight"; null if nothing.
  const Tensor* beside(const Tensor& matrix, std::string_view suffix) const;

  /// Shows the rows as they are stored, from any thread.
  void visit(const SourceRows& rows, const RowVisitor& visitor) const;
  /// The rows as they act: with any scale and low-rank branch merged in.
  void read(const SourceRows& rows, const Matrix& weights) const;
  static std::vector<float> read_vector(const Tensor& tensor);
  DenseLayer read_layer(size_t index) const;

  /// Reads every vector and matrix, only to name a NaN or an infinity early. Packing checks the matrices that it
  /// converts, so those may be left out.
  void check_finite(bool converted_too) const;

  /// What the decoder adds to a norm's stored weights.
  float norm_offset() const;

 private:
  const Tensor* find(std::string_view gguf_name) const;
  void decode(const SourceRows& rows, const Matrix& values) const;
  DenseVector read_norm(size_t layer, const TensorName& name) const;
  DenseVector read_bias(const PlannedMatrix& matrix) const;

  const Checkpoint& checkpoint_;
  const ModelPlan& plan_;
  Processor processor_;
  std::map<std::string_view, const Tensor*> by_gguf_name_;
  /// Every layer's seven, in order.
  std::vector<const PlannedMatrix*> projections_;
};

}  // namespace lowbit

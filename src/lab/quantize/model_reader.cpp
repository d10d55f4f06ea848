#include "lab/quantize/model_reader.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/error.h"
#include "formats/magnitude.h"
#include "io/printable.h"
#include "model/load/stored_rows.h"
#include "model/load/tensor_suffixes.h"

namespace lowbit {

ModelReader::ModelReader(const Checkpoint& checkpoint, const ModelPlan& plan, const ComputeContext& compute)
    : checkpoint_(checkpoint), plan_(plan), compute_(compute) {
  for (const auto& [tensor, name] : plan.gguf_names) by_gguf_name_[name] = tensor;
  for (const PlannedMatrix& matrix : plan.matrices) by_linear_[matrix.linear] = &matrix;
}

const Tensor* ModelReader::find(std::string_view gguf_name) const {
  const auto found = by_gguf_name_.find(gguf_name);
  return found != by_gguf_name_.end() ? found->second : nullptr;
}

const SourceRows& ModelReader::matrix(std::string_view gguf_name) const {
  const auto tensor_of = [](const PlannedMatrix& matrix) { return matrix.rows.tensor; };
  return std::ranges::find(plan_.matrices, find(gguf_name), tensor_of)->rows;
}

const Tensor* ModelReader::beside(const Tensor& matrix, std::string_view suffix) const {
  const Tensor* found = find(with_suffix(plan_.gguf_names.at(&matrix), suffix));
  return plan_.parameters.contains(found) ? nullptr : found;
}

void ModelReader::visit(const SourceRows& rows, const RowVisitor& visitor) const {
  const size_t row_bytes = rows.format().bytes_for(rows.inputs());
  size_t done = 0;
  stream_rows(checkpoint_, rows, compute_.pool, [&](std::span<const std::byte> piece) {
    compute_.pool.for_ranges(piece.size() / row_bytes, [&](size_t begin, size_t end, int /*worker*/) {
      std::vector<float> values(rows.inputs());
      for (size_t row = begin; row < end; ++row) {
        rows.format().decode(&piece[row * row_bytes], values.size(), values.data());
        if (!std::isfinite(largest_magnitude(values.data(), values.size()))) fail_not_finite(rows, done + row);
        visitor(done + row, values.data());
      }
    });
    done += piece.size() / row_bytes;
  });
}

void ModelReader::decode(const SourceRows& rows, const Matrix& values) const {
  visit(rows, [&](size_t row, const float* decoded) { std::copy_n(decoded, values.columns, values[row]); });
}

void ModelReader::read(const SourceRows& rows, const Matrix& weights) const {
  decode(rows, weights);
  if (const Tensor* tensor = beside(*rows.tensor, "scale")) {
    const float scale = read_vector(*tensor)[0];
    for (size_t row = 0; row < weights.rows; ++row) {
      for (size_t i = 0; i < weights.columns; ++i) weights[row][i] *= scale;
    }
  }
  if (const Tensor* tensor = beside(*rows.tensor, kChannelScalesSuffix)) {
    const std::vector<float> scales = read_vector(*tensor);
    for (size_t row = 0; row < weights.rows; ++row)
      compute_.isa.rows().multiply(scales.data(), weights.columns, weights[row]);
  }
  if (const Tensor* tensor = beside(*rows.tensor, kLowRankVSuffix)) {
    const Floats v(tensor->shape[0], weights.columns);
    const Floats u(weights.rows, v.rows);
    decode({tensor, 0, v.rows}, v);
    decode({beside(*rows.tensor, kLowRankUSuffix), rows.first, rows.count, rows.interleaved_head}, u);
    add_product(u, v, 1, weights, compute_);
  }
}

std::vector<float> ModelReader::read_vector(const Tensor& tensor) {
  std::vector<float> values(tensor.values());
  tensor.format->decode(tensor.bytes.data(), values.size(), values.data());
  const auto bad = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (bad != values.end()) {
    fail("entry {} of tensor '{}' is a NaN or an infinity; the checkpoint is damaged, so download it again",
         bad - values.begin(), printable(tensor.name));
  }
  return values;
}

void ModelReader::check_finite(bool converted_too) const {
  for (const Tensor* tensor : plan_.tensors) {
    if (tensor->shape.size() == 1 && plan_.gguf_names.contains(tensor)) read_vector(*tensor);
  }
  for (const PlannedMatrix& matrix : plan_.matrices) {
    if (converted_too || matrix.format == &matrix.rows.format()) visit(matrix.rows, [](size_t, const float*) {});
  }
}

float ModelReader::norm_offset() const {
  return plan_.family.stores_norms_less_one && checkpoint_.container() != Container::gguf ? 1 : 0;
}

}  // namespace lowbit

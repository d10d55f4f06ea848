#include "lab/quantize/head_quantizer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "lab/quantize/calibration.h"

namespace lowbit {

bool can_improve_head(const PlannedMatrix& head) {
  return !is_frozen(head) && !head.format->is_float() && !head.format->scales_whole_tensors();
}

WeightEncoder encoder_for_head(const ModelReader& reader, const Matrix& residual) {
  const ModelPlan& plan = reader.plan();
  const auto& rotation = plan.stack->head.exact.weights().rotation;
  const Floats inputs(residual.rows, residual.columns);
  std::vector<float> normed(inputs.columns);
  for (size_t row = 0; row < inputs.rows; ++row) {
    reader.compute().isa.rows().rms_norm(residual[row], plan.stack->final_norm.weights.data(), inputs.columns,
                                         plan.spec.norm_epsilon, rotation ? normed.data() : inputs[row]);
    if (rotation) rotation->apply(normed.data(), inputs[row]);
  }
  Floats hessian = transposed_product(inputs, inputs, reader.compute());
  for (size_t k = 0; k < hessian.rows; ++k)
    check_activations(hessian[k][k] * Gptq::kHeadroom, *plan.head()->rows.tensor);
  return {std::move(hessian), inputs.rows, reader.compute()};
}

void quantize_head(const ModelReader& reader, WeightEncoder& encoder, Revision& revision, Reporter& reporter) {
  constexpr size_t kRowsInMemory = 4096;
  const PlannedMatrix& head = *reader.plan().head();
  const Floats memory(std::min(kRowsInMemory, head.rows.count), head.rows.inputs());
  const auto for_pieces = [&](const auto& visit) {
    for (size_t first = 0; first < head.rows.count; first += memory.rows) {
      const Matrix piece = memory.first_rows(std::min(memory.rows, head.rows.count - first));
      reader.read({head.rows.tensor, first, piece.rows}, piece);
      visit(piece);
    }
  };
  if (head.format->is_trellis()) for_pieces([&](const Matrix& piece) { encoder.survey(piece); });
  EncodedRows rows;
  rows.bytes.reserve(head.rows.count * head.format->bytes_for(memory.columns));
  for_pieces([&](const Matrix& piece) {
    rows.append(encoder.encode(piece, {head.format}));
    reporter.progress("quantizing the head", rows.bytes.size(), head.rows.count * rows.row_bytes());
  });
  const FloatMatrix whole{&head, {}, {}};
  revision.replace_matrix({&whole, 1}, rows, nullptr);
}

}  // namespace lowbit

#include "lab/compare/footprint.h"

#include <algorithm>
#include <map>

#include "model/stack.h"

namespace lowbit {
namespace {

/// Without the rows that fill up the last strip, since their number depends on the CPU and not on the format.
size_t unpadded_bytes(const Linear& linear) {
  const PackedMatrix& matrix = linear.weights();
  return matrix.layout.strip_bytes(matrix.inputs) / matrix.layout.tile_rows * matrix.outputs;
}

}  // namespace

Footprint footprint_of(const Model& model, const CacheFormats& cache) {
  Footprint footprint;
  for (const TensorReport& tensor : model.tensors()) footprint.bytes += tensor.bytes;
  footprint.head_format = model.stack().head.exact.weights().format->name;

  std::map<std::string_view, size_t> weights_by_format;
  size_t weights = 0;
  size_t bytes = 0;
  for (const Projections& projections : model.stack().table.projections) {
    for (const Linear& linear : projections.linears) {
      const PackedMatrix& matrix = linear.weights();
      const auto& branch = linear.epilogue().branch;
      weights_by_format[matrix.format->name] += matrix.outputs * matrix.inputs;
      weights += matrix.outputs * matrix.inputs;
      bytes += unpadded_bytes(linear) + (branch ? unpadded_bytes(branch->u) + unpadded_bytes(branch->v) : 0);
    }
  }
  footprint.bits_per_weight = 8 * static_cast<double>(bytes) / static_cast<double>(weights);
  footprint.weight_format =
      std::ranges::max_element(weights_by_format, {}, [](const auto& entry) { return entry.second; })->first;

  for (const CacheShape& shape : model.stack().table.state.caches) {
    footprint.kv_bytes_per_token += static_cast<double>(KvLayout(shape, cache, model.isa()).page_bytes()) / kChunk;
  }
  return footprint;
}

}  // namespace lowbit

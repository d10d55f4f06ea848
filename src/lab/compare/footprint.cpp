#include "lab/compare/footprint.h"

#include <algorithm>
#include <map>

#include "model/weights.h"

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
  footprint.head_format = model.weights().head.weights().format->name;

  std::map<std::string_view, size_t> weights_by_format;
  size_t weights = 0;
  size_t bytes = 0;
  for (const LayerWeights& layer : model.weights().layers) {
    for (const auto member : kLayerLinears) {
      const PackedMatrix& matrix = (layer.*member).weights();
      const auto& branch = (layer.*member).epilogue().branch;
      weights_by_format[matrix.format->name] += matrix.outputs * matrix.inputs;
      weights += matrix.outputs * matrix.inputs;
      bytes += unpadded_bytes(layer.*member) + (branch ? unpadded_bytes(branch->u) + unpadded_bytes(branch->v) : 0);
    }
  }
  footprint.bits_per_weight = 8 * static_cast<double>(bytes) / static_cast<double>(weights);
  footprint.weight_format =
      std::ranges::max_element(weights_by_format, {}, [](const auto& entry) { return entry.second; })->first;

  const ModelSpec& spec = model.spec();
  const size_t chunk_bytes = CacheSide(CacheSide::Of::keys, cache, spec.head_size, model.isa()).chunk_bytes() +
                             CacheSide(CacheSide::Of::values, cache, spec.head_size, model.isa()).chunk_bytes();
  footprint.kv_bytes_per_token = static_cast<double>(spec.layers.size() * spec.kv_heads * chunk_bytes) / kChunk;
  return footprint;
}

}  // namespace lowbit

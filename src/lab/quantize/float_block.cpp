#include "lab/quantize/float_block.h"

namespace lowbit {
namespace {

/// Cuts the items wherever the key changes.
template <class Item, class KeyOf>
std::vector<std::span<Item>> split_into_runs(std::span<Item> items, const KeyOf& key_of) {
  std::vector<std::span<Item>> runs;
  for (size_t first = 0, end = 0; first < items.size(); first = end) {
    while (end < items.size() && key_of(items[end]) == key_of(items[first])) ++end;
    runs.push_back(items.subspan(first, end - first));
  }
  return runs;
}

}  // namespace

std::vector<std::span<const FloatMatrix>> FloatProjections::by_tensor() const {
  return split_into_runs(std::span(matrices), [](const FloatMatrix& matrix) { return &matrix.tensor(); });
}

FloatBlock::FloatBlock(const ModelReader& reader, size_t block_index) : index(block_index) {
  for (Projections& entry : reader.plan().stack->table.projections) {
    if (entry.block != index) continue;
    size_t outputs = 0;
    for (const Linear& linear : entry.linears) outputs += linear.weights().outputs;
    FloatProjections& added = projections.emplace_back(FloatProjections{entry, Floats(outputs, entry.inputs())});
    size_t first = 0;
    for (const Linear& linear : entry.linears) {
      const PlannedMatrix& planned = reader.planned(linear);
      added.matrices.push_back({&planned, added.weights.row_range(first, planned.rows.count), linear.epilogue().bias});
      reader.read(planned.rows, added.matrices.back().weights);
      first += planned.rows.count;
    }
  }
}

std::vector<std::span<FloatProjections>> FloatBlock::operations() {
  return split_into_runs(std::span(projections), [](const FloatProjections& each) { return each.entry.operation; });
}

}  // namespace lowbit

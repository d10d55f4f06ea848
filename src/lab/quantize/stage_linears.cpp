#include "lab/quantize/stage_linears.h"

#include <algorithm>
#include <utility>

#include "formats/catalog.h"

namespace lowbit {

EncodedRows encode_rows(const Matrix& weights, const Rounding& rounding, ThreadPool& pool) {
  EncodedRows rows{rounding.format, weights.columns};
  rows.bytes.resize(weights.rows * rows.row_bytes());
  pool.for_each(weights.rows, [&](size_t row, int /*worker*/) {
    rounding.encode(weights[row], weights.columns, &rows.bytes[row * rows.row_bytes()]);
  });
  return rows;
}

StageLinears::StageLinears(const Stage& stage, const Processor& processor) : processor_(processor) {
  for (const DenseProjection& projection : stage.projections) add_fine(projection);
}

void StageLinears::add_fine(const DenseProjection& projection) {
  add(projection, encode_rows(projection.weights, {&formats::kInt8By32}, processor_.pool), 0, nullptr);
}

void StageLinears::add(const DenseProjection& projection, const EncodedRows& rows, size_t first,
                       const LowRankFactors* factors) {
  const size_t count = projection.weights.rows;
  Epilogue epilogue{.bias = projection.bias.values};
  if (factors != nullptr) {
    epilogue.branch = std::make_shared<LowRankBranch>(
        LowRankBranch{pack_floats(factors->v), pack_floats(factors->u.row_range(first, count))});
  }
  linears_.push_back(pack(rows, first, count, std::move(epilogue)));
}

Linear StageLinears::pack(const EncodedRows& rows, size_t first, size_t count, Epilogue epilogue) {
  const Isa& isa = processor_.isa;
  PackedMatrix matrix{rows.format, layout_for(isa, *rows.format->encoding), count, rows.inputs};
  std::byte* tiles = tiles_.emplace_back(matrix.bytes()).data();
  matrix.tiles = tiles;
  const size_t height = matrix.layout.tile_rows;
  processor_.pool.for_ranges(matrix.strips(), [&](size_t begin, size_t end, int /*worker*/) {
    for (size_t row = begin * height; row < std::min(end * height, count); ++row) {
      pack_row(matrix, row, rows.row(first + row), tiles);
    }
  });
  return {matrix, std::move(epilogue), isa, Activations::grouped};
}

Linear StageLinears::pack_floats(const Matrix& weights) {
  return pack(encode_rows(weights, {&formats::kF32}, processor_.pool), 0, weights.rows, {});
}

}  // namespace lowbit

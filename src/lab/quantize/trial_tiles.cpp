#include "lab/quantize/trial_tiles.h"

#include <algorithm>
#include <memory>

#include "formats/catalog.h"

namespace lowbit {

void EncodedRows::append(const EncodedRows& more) {
  format = more.format;
  inputs = more.inputs;
  channel_scales = more.channel_scales;
  bytes.insert(bytes.end(), more.bytes.begin(), more.bytes.end());
}

EncodedRows encode_rows(const Matrix& weights, const Rounding& rounding, ThreadPool& pool) {
  EncodedRows rows{rounding.format, weights.columns};
  rows.bytes.resize(weights.rows * rows.row_bytes());
  pool.for_each(weights.rows, [&](size_t row, int /*worker*/) {
    rounding.encode(weights[row], weights.columns, &rows.bytes[row * rows.row_bytes()]);
  });
  return rows;
}

TrialTiles::~TrialTiles() {
  for (auto& [place, planned] : replaced_) *place = std::move(planned);
}

void TrialTiles::lend_fine(const FloatBlock& block) {
  for (const FloatProjections& projections : block.projections) {
    for (const FloatMatrix& matrix : projections.matrices)
      lend(projections, matrix, pack_fine(matrix, projections.entry.is_exact));
  }
}

void TrialTiles::lend(const FloatProjections& projections, const FloatMatrix& matrix, Linear linear) {
  Linear& place = projections.entry.linears[&matrix - projections.matrices.data()];
  linear.set_rotation(place.weights().rotation);
  replaced_.emplace_back(&place, std::exchange(place, std::move(linear)));
}

Linear TrialTiles::pack_fine(const FloatMatrix& matrix, bool is_exact) {
  const Rounding rounding{is_exact ? &formats::kF32 : &formats::kInt8By32};
  return pack(matrix, encode_rows(matrix.weights, rounding, compute_.pool), 0, nullptr);
}

Linear TrialTiles::pack(const FloatMatrix& matrix, const EncodedRows& rows, size_t first,
                        const LowRankFactors* factors) {
  const size_t count = matrix.weights.rows;
  Epilogue epilogue{.bias = matrix.bias};
  if (factors != nullptr) {
    epilogue.branch = std::make_shared<LowRankBranch>(
        LowRankBranch{pack_floats(factors->v), pack_floats(factors->u.row_range(first, count))});
  }
  return pack_rows(rows, first, count, std::move(epilogue));
}

Linear TrialTiles::pack_rows(const EncodedRows& rows, size_t first, size_t count, Epilogue epilogue) {
  const Isa& isa = compute_.isa;
  PackedMatrix matrix{rows.format, layout_for(isa, *rows.format->encoding), count, rows.inputs};
  std::byte* tiles = tiles_.emplace_back(matrix.bytes()).data();
  matrix.tiles = tiles;
  matrix.channel_scales = rows.channel_scales;
  const size_t height = matrix.layout.tile_rows;
  compute_.pool.for_ranges(matrix.strips(), [&](size_t begin, size_t end, int /*worker*/) {
    for (size_t row = begin * height; row < std::min(end * height, count); ++row) {
      pack_row(matrix, row, rows.row(first + row), tiles);
    }
  });
  return {matrix, std::move(epilogue), isa, Activations::grouped};
}

Linear TrialTiles::pack_floats(const Matrix& weights) {
  return pack_rows(encode_rows(weights, {&formats::kF32}, compute_.pool), 0, weights.rows, {});
}

}  // namespace lowbit

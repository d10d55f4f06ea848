#include "lab/quantize/dense.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "base/memory_budget.h"
#include "formats/catalog.h"
#include "ops/linear.h"

namespace lowbit {
namespace {

/// Cache-blocking sizes for L2. Only the depth affects rounding.
constexpr size_t kPieceRows = 120;
constexpr size_t kPieceColumns = 64;
constexpr size_t kPieceDepth = 512;

const MatmulKernel& float_kernel_of(const Isa& isa) {
  const PackedMatrix floats{&formats::kF32, layout_for(isa, encodings::kF32)};
  return Linear(floats, {}, isa, Activations::f32).kernel_for(kPieceRows);
}

/// Packs b[inputs, outputs] as f32 weights: each tile is `tile_rows` consecutive values from one row of `b`.
void cut_into_strips(const Matrix& b, size_t tile_rows, float* strips) {
  // A memcpy of constant size is inlined.
  constexpr size_t kShortestTile = 8;
  for (size_t row = 0; row < b.rows; ++row) {
    for (size_t first = 0; first < b.columns; first += tile_rows) {
      float* tile = strips + first * b.rows + row * tile_rows;
      if (first + tile_rows <= b.columns) {
        for (size_t i = 0; i < tile_rows; i += kShortestTile) {
          std::memcpy(tile + i, b[row] + first + i, kShortestTile * sizeof(float));
        }
      } else {
        std::fill(std::copy(b[row] + first, b[row] + b.columns, tile), tile + tile_rows, 0.0F);
      }
    }
  }
}

void add_piece(const Matrix& a, const Matrix& b, float factor, const Matrix& c, const MatmulKernel& kernel) {
  thread_local const Buffer scratch(kMatmulScratchBytes);
  thread_local const Buffer strips(kPieceDepth * kPieceColumns * sizeof(float));
  thread_local const Floats piece(kPieceRows, kPieceColumns);
  cut_into_strips(b, kernel.layout.tile_rows, reinterpret_cast<float*>(strips.data()));
  kernel.multiply({.weights = strips.data(),
                   .strip_bytes = kernel.layout.strip_bytes(b.rows),
                   .outputs = b.columns,
                   .inputs = b.rows,
                   .tokens = a.rows,
                   .x = a.data,
                   .x_stride = a.stride,
                   .activations = Activations::f32,
                   .prepared = nullptr,
                   .y = piece.data,
                   .y_stride = piece.stride,
                   .scratch = scratch.data()});
  for (size_t row = 0; row < c.rows; ++row) add_multiple(piece[row], factor, c.columns, c[row]);
}

}  // namespace

Floats::Floats(size_t row_count, size_t column_count) {
  constexpr double kWorthAskingFor = 16e6;
  const double bytes = static_cast<double>(row_count) * static_cast<double>(column_count) * sizeof(float);
  if (bytes > kWorthAskingFor) {
    require_memory(bytes, "a matrix of floats", "lower --calibration-tokens, or use --method rtn");
  }
  static_cast<Matrix&>(*this) = matrix_in(memory_, row_count, column_count);
}

ComputeContext::ComputeContext(const Isa& instruction_set, ThreadPool& threads)
    : isa(instruction_set), pool(threads), float_kernel(float_kernel_of(isa)) {}

void transpose(const Matrix& from, const Matrix& to) {
  for (size_t first = 0; first < from.rows; first += kFloatsPerLine) {
    const size_t end = std::min(first + kFloatsPerLine, from.rows);
    for (size_t column = 0; column < from.columns; ++column) {
      for (size_t row = first; row < end; ++row) to[column][row] = from[row][column];
    }
  }
}

Floats transposed(const Matrix& matrix) {
  Floats result(matrix.columns, matrix.rows);
  transpose(matrix, result);
  return result;
}

float dot_product(const float* a, const float* b, size_t count) {
  std::array<float, 16> lanes{};
  size_t first = 0;
  for (; first + lanes.size() <= count; first += lanes.size()) {
    for (size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] += a[first + lane] * b[first + lane];
  }
  return std::inner_product(a + first, a + count, b + first, std::accumulate(lanes.begin(), lanes.end(), 0.0F));
}

void add_product(const Matrix& a, const Matrix& b, float factor, const Matrix& c, const MatmulKernel& kernel) {
  for (size_t row = 0; row < c.rows; row += kPieceRows) {
    const size_t rows = std::min(kPieceRows, c.rows - row);
    for (size_t done = 0; done < b.rows; done += kPieceDepth) {
      const size_t depth = std::min(kPieceDepth, b.rows - done);
      for (size_t column = 0; column < c.columns; column += kPieceColumns) {
        const size_t columns = std::min(kPieceColumns, c.columns - column);
        add_piece(a.row_range(row, rows).column_range(done, depth),
                  b.row_range(done, depth).column_range(column, columns), factor,
                  c.row_range(row, rows).column_range(column, columns), kernel);
      }
    }
  }
}

void add_product(const Matrix& a, const Matrix& b, float factor, const Matrix& c, const ComputeContext& compute) {
  constexpr size_t kColumns = 4 * kPieceColumns;
  const size_t across = ceil_div(c.columns, kColumns);
  compute.pool.for_each(ceil_div(c.rows, kPieceRows) * across, [&](size_t item, int /*worker*/) {
    const size_t row = item / across * kPieceRows;
    const size_t rows = std::min(kPieceRows, c.rows - row);
    const size_t column = item % across * kColumns;
    const size_t columns = std::min(kColumns, c.columns - column);
    add_product(a.row_range(row, rows), b.column_range(column, columns), factor,
                c.row_range(row, rows).column_range(column, columns), compute.float_kernel);
  });
}

Floats transposed_product(const Matrix& a, const Matrix& b, const ComputeContext& compute,
                          std::span<const float> weights) {
  const bool symmetric = a.data == b.data;
  Floats c(a.columns, b.columns);
  // All threads work on the same kPieceDepth rows of `b` while those are in the cache.
  for (size_t done = 0; done < a.rows; done += kPieceDepth) {
    const size_t depth = std::min(kPieceDepth, a.rows - done);
    compute.pool.for_each(ceil_div(c.rows, kPieceRows), [&](size_t item, int /*worker*/) {
      thread_local const Floats memory(kPieceRows, kPieceDepth);
      const size_t row = item * kPieceRows;
      const Matrix turned = memory.first_rows(std::min(kPieceRows, c.rows - row)).column_range(0, depth);
      transpose(a.row_range(done, depth).column_range(row, turned.rows), turned);
      for (size_t i = 0; i < turned.rows && !weights.empty(); ++i) {
        for (size_t k = 0; k < depth; ++k) turned[i][k] *= weights[done + k];
      }
      const size_t skipped = symmetric ? row : 0;
      add_product(turned, b.row_range(done, depth).column_range(skipped, c.columns - skipped), 1,
                  c.row_range(row, turned.rows).column_range(skipped, c.columns - skipped), compute.float_kernel);
    });
  }
  for (size_t row = kPieceRows; row < c.rows && symmetric; row += kPieceRows) {
    const size_t rows = std::min(kPieceRows, c.rows - row);
    transpose(c.first_rows(row).column_range(row, rows), c.row_range(row, rows).column_range(0, row));
  }
  return c;
}

}  // namespace lowbit

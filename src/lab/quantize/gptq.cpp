#include "lab/quantize/gptq.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "lab/quantize/elimination.h"
#include "lab/quantize/scale_search.h"
#include "layout/group.h"

namespace lowbit {
namespace {

/// Rows are independent. A thread takes this many at a time, transposed so that a vector lane is a row.
constexpr size_t kRowsAtOnce = 64;

/// The fraction of the least-squares update that `absorb` applies, since all of it would overfit the calibration text.
constexpr float kAbsorbedShare = 0.5F;

/// A batch of rows whose scales are fixed and whose codes are being chosen. Its matrices are [input in order][row].
class RowBatch {
 public:
  RowBatch(const Format& format, const Levels& levels, std::span<const size_t> order)
      : format_(format),
        levels_(levels),
        places_(order.size()),
        codes_(order.size() * kRowsAtOnce),
        weights_(order.size(), kRowsAtOnce),
        scales_(order.size(), kRowsAtOnce),
        errors_(order.size(), kRowsAtOnce) {
    for (size_t place = 0; place < order.size(); ++place) places_[order[place]] = place;
  }

  void load(size_t row, const float* weights, const std::byte* encoded) {
    const Encoding& encoding = *format_.encoding;
    const size_t span = encoding.scale == ScaleType::hif4 ? kQuadOfShifts : kLoweredSpan;
    float row_scale = 1;
    std::memcpy(&row_scale, encoded, format_.row_header_bytes);
    for_blocks(encoded, [&](size_t first, size_t count, const Group& group, const std::byte* /*block*/) {
      for (size_t at = 0; at < count; at += span) {
        const ScaleOffset line = scale_offset_at(encoding, group, static_cast<int>(at));
        const auto doubling = static_cast<float>(1 << shift_at(encoding, group, static_cast<int>(at)));
        for (size_t i = first + at; i < first + std::min(at + span, count); ++i) {
          weights_[places_[i]][row] = weights[i] - line.offset;
          scales_[places_[i]][row] = line.scale * row_scale * doubling;
        }
      }
    });
  }

  /// With H = L D Lᵀ and E = quantized - original weights, the cost is the sum of D[k] (Lᵀ E)[k]². Term k depends only
  /// on E[j] for j >= k. So going from the last to the first, each weight is rounded to cancel the errors so far.
  void round(const Matrix& factors, size_t rows, const MatmulKernel& kernel) {
    const Matrix errors = errors_.column_range(0, rows);
    for (size_t k = 0; k < errors.rows; ++k) std::fill_n(errors[k], rows, 0.0F);
    substitute<Sweep::up>(factors, errors, 0, errors.rows, kernel, [&](size_t k) {
      const float inverse = 1 / factors[k][k];
      for (size_t row = 0; row < rows; ++row) errors[k][row] = round_weight(k, row, errors[k][row] * inverse);
    });
  }

  void round_to_nearest(size_t rows) {
    for (size_t k = 0; k < places_.size(); ++k) {
      for (size_t row = 0; row < rows; ++row) round_weight(k, row, 0);
    }
  }

  void store(size_t row, std::byte* encoded) const {
    for_blocks(encoded, [&](size_t first, size_t count, Group& group, std::byte* block) {
      for (size_t i = 0; i < count; ++i) group.codes[i] = codes_[places_[first + i] * kRowsAtOnce + row];
      format_.raise(group, block);
    });
  }

 private:
  static constexpr size_t kQuadOfShifts = 4;

  /// Takes the level that is nearest to the weight plus `shift`, and returns its error.
  float round_weight(size_t k, size_t row, float shift) {
    const float scale = scales_[k][row];
    const Levels::Level& level = levels_.nearest(scale != 0 ? (weights_[k][row] + shift) / scale : 0);
    codes_[k * kRowsAtOnce + row] = level.code;
    return level.value * scale - weights_[k][row];
  }

  template <class Byte, class Visit>
  void for_blocks(Byte* encoded, const Visit& visit) const {
    Byte* block = encoded + format_.row_header_bytes;
    Group group;
    for (size_t first = 0; first < places_.size(); first += format_.block_values, block += format_.block_bytes) {
      format_.lower(block, group);
      visit(first, std::min(format_.block_values, places_.size() - first), group, block);
    }
  }

  const Format& format_;
  const Levels& levels_;
  std::vector<size_t> places_;
  std::vector<uint8_t> codes_;
  Floats weights_;  ///< The weights minus their offsets.
  Floats scales_;
  Floats errors_;
};

/// Searches each row's scales, and has `round(batch, rows)` choose the codes.
template <class Round>
void quantize_batches(const Matrix& weights, const Rounding& rounding, std::span<const size_t> order,
                      std::span<const float> importance, ThreadPool& pool, std::span<std::byte> rows,
                      const Round& round) {
  const Levels levels(*rounding.format);
  const size_t row_bytes = rounding.format->bytes_for(weights.columns);
  pool.for_ranges(ceil_div(weights.rows, kRowsAtOnce), [&](size_t begin, size_t end, int /*worker*/) {
    RowBatch batch(*rounding.format, levels, order);
    for (size_t first = begin * kRowsAtOnce; first < std::min(end * kRowsAtOnce, weights.rows); first += kRowsAtOnce) {
      const size_t count = std::min(kRowsAtOnce, weights.rows - first);
      for (size_t row = first; row < first + count; ++row) {
        search_scales(rounding, levels, {weights[row], weights.columns}, importance, &rows[row * row_bytes]);
        batch.load(row - first, weights[row], &rows[row * row_bytes]);
      }
      round(batch, count);
      for (size_t row = first; row < first + count; ++row) batch.store(row - first, &rows[row * row_bytes]);
    }
  });
}

}  // namespace

Gptq::Gptq(const Matrix& hessian, size_t tokens, const ComputeContext& compute)
    : compute_(compute),
      order_(hessian.rows),
      factors_(hessian.rows, hessian.rows),
      importance_(hessian.rows),
      damping_(hessian.rows) {
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::sort(order_, {}, [&](size_t input) { return std::pair(hessian[input][input], input); });
  // Fewer tokens per input give a noisier Hessian, which needs more damping.
  float damping = 0.01F + 0.3F * static_cast<float>(hessian.rows) / static_cast<float>(tokens);
  for (arrange(hessian, damping); !factor_in_place(factors_, compute); arrange(hessian, damping)) damping *= 4;
  for (size_t k = 0; k < order_.size(); ++k) importance_[order_[k]] = factors_[k][k];
}

/// Copies the Hessian to `factors_` in `order_`, with damping. Each input is damped in proportion to its own diagonal
/// entry, so that outliers do not swamp the rest, plus a little of the median for inputs that were never active.
void Gptq::arrange(const Matrix& hessian, float damping) {
  const auto energy = [&](size_t place) { return hessian[order_[place]][order_[place]]; };
  const float least = std::max({energy(order_.size() / 2) * 0.1F, energy(order_.size() - 1) * 1e-12F, 1e-20F});
  compute_.pool.for_each(order_.size(), [&](size_t k, int /*worker*/) {
    for (size_t j = k; j < order_.size(); ++j) factors_[k][j] = hessian[order_[k]][order_[j]];
    factors_[k][k] += damping_[order_[k]] = damping * (energy(k) + least);
  });
}

void Gptq::absorb(const Matrix& correlation, const Matrix& weights) const {
  compute_.pool.for_ranges(ceil_div(weights.rows, kRowsAtOnce), [&](size_t begin, size_t end, int /*worker*/) {
    const Floats memory(order_.size(), kRowsAtOnce);
    for (size_t first = begin * kRowsAtOnce; first < std::min(end * kRowsAtOnce, weights.rows); first += kRowsAtOnce) {
      const Matrix moves = memory.column_range(0, std::min(kRowsAtOnce, weights.rows - first));
      for (size_t k = 0; k < moves.rows; ++k) std::copy_n(correlation[order_[k]] + first, moves.columns, moves[k]);
      solve_in_place(factors_, moves, compute_.float_kernel);
      for (size_t row = 0; row < moves.columns; ++row) {
        for (size_t k = 0; k < moves.rows; ++k) weights[first + row][order_[k]] += kAbsorbedShare * moves[k][row];
      }
    }
  });
}

void Gptq::quantize(const Matrix& weights, const Rounding& rounding, std::span<std::byte> rows) const {
  quantize_batches(weights, rounding, order_, importance_, compute_.pool, rows,
                   [&](RowBatch& batch, size_t count) { batch.round(factors_, count, compute_.float_kernel); });
}

void quantize_by_importance(const Matrix& weights, const Rounding& rounding, std::span<const float> importance,
                            ThreadPool& pool, std::span<std::byte> rows) {
  std::vector<size_t> order(weights.columns);
  std::iota(order.begin(), order.end(), 0);
  quantize_batches(weights, rounding, order, importance, pool, rows,
                   [](RowBatch& batch, size_t count) { batch.round_to_nearest(count); });
}

}  // namespace lowbit

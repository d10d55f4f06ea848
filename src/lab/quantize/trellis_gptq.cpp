#include "lab/quantize/trellis_gptq.h"

#include <algorithm>
#include <cstdint>
#include <memory>

#include "formats/trellis_rows.h"
#include "formats/trellis_search.h"
#include "lab/quantize/elimination.h"

namespace lowbit {

/// Rows are independent. A thread takes several at a time, so that the feedback of their settled errors is a matrix
/// product.
class TrellisGptq::RowBatch {
 public:
  static constexpr size_t kRows = 64;

  RowBatch(const TrellisGptq& gptq, const Format& format)
      : gptq_(gptq),
        format_(format),
        size_(gptq.factors_.rows),
        search_(format.encoding->trellis),
        weights_(kRows, size_),
        errors_(size_, kRows),
        indices_(kRows * size_) {}

  /// Feedback spreads the targets, the more so with few bits and correlated inputs. This tries larger scales on a
  /// sample of the rows, and returns the best factor.
  float best_widening(const Matrix& weights) {
    constexpr size_t kTrials = 5;
    const size_t sampled = std::min(kRows / kTrials, weights.rows);
    const auto factor_of = [&](size_t trial) {
      return 1 +
             static_cast<float>(trial) * 0.4F / static_cast<float>(1 << std::min(format_.encoding->trellis.bits, 4));
    };
    rows_ = kTrials * sampled;
    for (size_t row = 0; row < rows_; ++row)
      load(row, weights[row % sampled * weights.rows / sampled], factor_of(row / sampled));
    search();
    double losses[kTrials] = {};
    for (size_t row = 0; row < rows_; ++row)
      losses[row / sampled] += losses_[row] * factor_of(row / sampled) * factor_of(row / sampled);
    return factor_of(std::ranges::min_element(losses) - losses);
  }

  void quantize(const Matrix& weights, float widening, std::byte* rows) {
    rows_ = weights.rows;
    for (size_t row = 0; row < rows_; ++row) load(row, weights[row], widening);
    search();
    std::vector<uint8_t> indices(size_);
    for (size_t row = 0; row < rows_; ++row) {
      for (size_t input = 0; input < size_; ++input) indices[input] = indices_[row * size_ + gptq_.place_of(input)];
      write_trellis_row(format_, scales_[row], indices, rows + row * format_.bytes_for(size_));
    }
  }

 private:
  void search() {
    std::ranges::fill(losses_, 0);
    const size_t length = size_ / gptq_.lag_;
    for (size_t done = 0; done < size_;) {
      if (done % length == 0) std::ranges::fill(states_, 0);
      const size_t left = length - done % length;
      search_window(done, std::min(left, TrellisSearch::kWindow), TrellisSearch::committed(left));
      done += TrellisSearch::committed(left);
    }
  }

  void load(size_t row, const float* weights, float widening) {
    std::vector<float> rotated(size_);
    for (size_t input = 0; input < size_; ++input) rotated[input] = weights[input] / gptq_.channel_scales_[input];
    rotate_blocks(rotated);
    const float scale = scales_[row] = trellis_scale(format_.encoding->trellis, rotated, widening);
    for (size_t input = 0; input < size_; ++input)
      weights_[row][gptq_.place_of(input)] = scale != 0 ? rotated[input] / scale : 0;
  }

  /// With H = L D Lᵀ, the cost is the sum of D[k] (Lᵀ E)[k]², and term k depends only on the errors E[j] for j >= k.
  /// Step t is at place `last - t`.
  void search_window(size_t done, size_t steps, size_t committed) {
    const Matrix& factors = gptq_.factors_;
    const size_t last = size_ - 1 - done;
    const Matrix settled = settled_.first_rows(steps).column_range(0, rows_);
    for (size_t t = 0; t < steps; ++t) {
      std::fill_n(settled[t], rows_, 0.0F);
      feedback_.costs[t] = factors[last - t][last - t];
      for (size_t s = 0; s < t; ++s) feedback_.factors[s][t] = factors[last - t][last - s] / feedback_.costs[t];
    }
    add_product(factors.row_range(last + 1 - steps, steps).column_range(last + 1, done),
                errors_.row_range(last + 1, done).column_range(0, rows_), 1, settled, gptq_.compute_.float_kernel);

    TrellisSearch::Window window{.steps = steps};
    for (size_t row = 0; row < rows_; ++row) {
      window.state = states_[row];
      for (size_t t = 0; t < steps; ++t) {
        window.weights[t] = weights_[row][last - t];
        window.targets[t] = window.weights[t] - settled[steps - 1 - t][row] / feedback_.costs[t];
      }
      const std::span<const TrellisSearch::Step> path = search_.search(window, &feedback_);
      for (size_t t = 0; t < committed; ++t) {
        errors_[last - t][row] = static_cast<float>(path[t].integer) - window.weights[t];
        indices_[row * size_ + last - t] = path[t].index;
        losses_[row] += path[t].cost;
      }
      states_[row] = path[committed - 1].state;
    }
  }

  const TrellisGptq& gptq_;
  const Format& format_;
  const size_t size_;
  size_t rows_ = 0;
  TrellisSearch search_;
  TrellisSearch::Feedback feedback_{};
  Floats weights_;  ///< [row, place]. These and the errors are in units of the row's scale.
  Floats errors_;   ///< [place, row]
  Floats settled_{TrellisSearch::kWindow, kRows};  ///< What the errors before a window add to its terms.
  std::vector<uint8_t> indices_;                   ///< [row, place]
  float scales_[kRows]{};
  double losses_[kRows]{};
  unsigned states_[kRows]{};
};

TrellisGptq::TrellisGptq(const Matrix& hessian, std::span<const float> damping, std::span<const float> channel_scales,
                         size_t lag, const ComputeContext& compute)
    : compute_(compute),
      channel_scales_(channel_scales.begin(), channel_scales.end()),
      lag_(lag),
      factors_(hessian.rows, hessian.rows) {
  // A huge channel lifts its whole block's diagonal, beside which the other pivots may be lost in rounding.
  float more_damping = 0;
  for (arrange(hessian, damping, 0); !factor_in_place(factors_, compute); arrange(hessian, damping, more_damping))
    more_damping = std::max(4 * more_damping, 2e-4F);
}

/// factors = R S H S Rᵀ by places, from one block of H's rows at a time. The costs are only compared, so their mean is
/// made about 1.
void TrellisGptq::arrange(const Matrix& hessian, std::span<const float> damping, float more_damping) {
  const size_t size = hessian.rows;
  double trace = 0;
  for (size_t i = 0; i < size; ++i)
    trace += (double{hessian[i][i]} + damping[i]) * channel_scales_[i] * channel_scales_[i];
  const auto to_unit = static_cast<float>(static_cast<double>(size) / trace);
  compute_.pool.for_each(size / kRotatedBlock, [&](size_t block, int /*worker*/) {
    const size_t first = block * kRotatedBlock;
    const Floats band(kRotatedBlock, size);
    for (size_t i = 0; i < kRotatedBlock; ++i) {
      std::copy_n(hessian[first + i], size, band[i]);
      band[i][first + i] += damping[first + i];
      for (size_t j = 0; j < size; ++j)
        band[i][j] = band[i][j] * to_unit * channel_scales_[first + i] * channel_scales_[j];
      rotate_blocks({band[i], size});
    }
    const Floats columns = transposed(band);
    for (size_t j = 0; j < size; ++j) rotate_blocks({columns[j], kRotatedBlock});
    transpose(columns, band);
    for (size_t i = 0; i < kRotatedBlock; ++i) {
      band[i][first + i] *= 1 + more_damping;
      float* row = factors_[place_of(first + i)];
      for (size_t lane = 0, place = size; lane < lag_; ++lane) {
        for (size_t j = lane; j < size; j += lag_) row[--place] = band[i][j];
      }
    }
  });
}

void TrellisGptq::quantize(const Matrix& weights, const Format& format, std::span<std::byte> rows) const {
  const float widening = std::make_unique<RowBatch>(*this, format)->best_widening(weights);
  compute_.pool.for_ranges(ceil_div(weights.rows, RowBatch::kRows), [&](size_t begin, size_t end, int /*worker*/) {
    const auto batch = std::make_unique<RowBatch>(*this, format);
    for (size_t first = begin * RowBatch::kRows; first < std::min(end * RowBatch::kRows, weights.rows);
         first += RowBatch::kRows) {
      batch->quantize(weights.row_range(first, std::min(RowBatch::kRows, weights.rows - first)), widening,
                      &rows[first * format.bytes_for(weights.columns)]);
    }
  });
}

}  // namespace lowbit

#include "model/outputs/head_rescorer.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "model/outputs/head_screen.h"

namespace lowbit {
namespace {

constexpr float kBelowAll = -std::numeric_limits<float>::infinity();
/// Threads take the logits in stretches of this many.
constexpr size_t kLogitStretch = 4096;

/// Calls `visit(row)` where the logit is at least `floor`, which `visit` may raise. Few are, so it tests many at once.
template <class Visit>
void for_rows_reaching(const float* logits, size_t begin, size_t end, const float& floor, Visit visit) {
  constexpr size_t kAtOnce = 32;
  const auto any_reaches = [&](const float* values) {
    int count = 0;
    for (size_t i = 0; i < kAtOnce; ++i) count += values[i] >= floor ? 1 : 0;
    return count != 0;
  };
  for (size_t first = begin; first < end; first += kAtOnce) {
    if (first + kAtOnce <= end && !any_reaches(logits + first)) continue;
    for (size_t row = first; row < std::min(first + kAtOnce, end); ++row) {
      if (logits[row] >= floor) visit(row);
    }
  }
}

/// Calls `body(begin, end, worker)` on ranges of rows that cover the vocabulary.
template <class Body>
void share_rows(ThreadPool& pool, size_t vocabulary, const Body& body) {
  pool.for_ranges(ceil_div(vocabulary, kLogitStretch), [&](size_t begin, size_t end, int worker) {
    body(begin * kLogitStretch, std::min(end * kLogitStretch, vocabulary), worker);
  });
}

}  // namespace

void HeadRescorer::rescore(const Linear& head, const Matrix& x, const Matrix& logits) {
  head_ = &head;
  count_ = rescored_rows(head.weights().outputs);
  while (std::ssize(workers_) < pool_.size()) workers_.push_back({KernelCaller(kernels_)});
  for (size_t token = 0; token < x.rows; ++token) {
    choose(logits[token]);
    score_chosen(x.row_range(token, 1));
    write_back(logits[token]);
  }
}

/// Each thread keeps the top logits of its ranges. Ties go by id, so the result does not depend on the split.
void HeadRescorer::choose(const float* logits) {
  for (Worker& worker : workers_) {
    worker.best.clear();
    worker.floor = kBelowAll;
  }
  share_rows(pool_, head_->weights().outputs, [&](size_t begin, size_t end, int index) {
    Worker& worker = workers_[index];
    for_rows_reaching(logits, begin, end, worker.floor, [&](size_t row) {
      worker.best.push_back({logits[row], row});
      if (worker.best.size() < 2 * count_) return;
      keep_best(worker.best);
      worker.floor = worker.best.back().logit;
    });
  });
  chosen_.clear();
  for (const Worker& worker : workers_) chosen_.insert(chosen_.end(), worker.best.begin(), worker.best.end());
  keep_best(chosen_);
  std::ranges::sort(chosen_, {}, &ScoredRow::row);
}

/// Keeps the top `count_` rows. If any are dropped, the lowest one kept comes last.
void HeadRescorer::keep_best(std::vector<ScoredRow>& rows) const {
  if (rows.size() <= count_) return;
  std::ranges::nth_element(rows, rows.begin() + static_cast<ptrdiff_t>(count_ - 1), [](ScoredRow a, ScoredRow b) {
    return a.logit != b.logit ? a.logit > b.logit : a.row < b.row;
  });
  rows.resize(count_);
}

/// Kernels compute whole strips, whose height depends on the CPU, so the logits of a strip's other rows are discarded.
void HeadRescorer::score_chosen(const Matrix& token) {
  const PackedMatrix& weights = head_->weights();
  const std::vector<float>& bias = head_->epilogue().bias;
  const size_t height = weights.layout.tile_rows;
  const KernelInput input = preparer_.start(head_->input(), head_->kernel_for(1), token);
  for (size_t block = 0; block < preparer_.blocks(); ++block) preparer_.prepare(block);

  pool_.for_ranges(chosen_.size(), [&](size_t begin, size_t end, int index) {
    Worker& worker = workers_[index];
    const Matrix strip = matrix_in(worker.strip, 1, height);
    for (size_t at = begin; at < end;) {
      const size_t first = chosen_[at].row / height * height;
      const size_t rows = std::min(height, weights.outputs - first);
      worker.caller.multiply(weights, head_->epilogue().scale, input, first, strip.column_range(0, rows));
      for (; at < end && chosen_[at].row < first + rows; ++at) {
        auto& [logit, row] = chosen_[at];
        logit = bias.empty() ? strip[0][row - first] : strip[0][row - first] + bias[row];
      }
    }
  });
}

void HeadRescorer::write_back(float* logits) const {
  float least = -kBelowAll;
  for (const ScoredRow& chosen : chosen_) least = std::min(least, chosen.logit);
  const float ceiling = std::nextafter(least, kBelowAll);
  share_rows(pool_, head_->weights().outputs, [&](size_t begin, size_t end, int /*worker*/) {
    for_rows_reaching(logits, begin, end, least, [&](size_t row) { logits[row] = ceiling; });
  });
  for (const ScoredRow& chosen : chosen_) logits[chosen.row] = chosen.logit;
}

}  // namespace lowbit

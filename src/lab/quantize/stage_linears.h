#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "lab/quantize/dense_layer.h"
#include "lab/quantize/low_rank.h"
#include "ops/linear.h"

namespace lowbit {

/// Rows of blocks, end to end.
struct EncodedRows {
  const Format* format = nullptr;
  size_t inputs = 0;
  std::vector<std::byte> bytes{};

  size_t row_bytes() const { return format->bytes_for(inputs); }
  const std::byte* row(size_t index) const { return &bytes[index * row_bytes()]; }
};

/// Rounds to nearest.
EncodedRows encode_rows(const Matrix& weights, const Rounding& rounding, ThreadPool& pool);

/// The projections of one stage, packed so that they can run.
class StageLinears {
 public:
  explicit StageLinears(const Processor& processor) : processor_(processor) {}
  /// All of them, as `add_fine` gives them.
  StageLinears(const Stage& stage, const Processor& processor);

  /// In 8 bits, which is close to the weights themselves and several times as fast.
  void add_fine(const DenseProjection& projection);
  /// From the rows of its tensor, where it starts at `first`. `factors` may be null.
  void add(const DenseProjection& projection, const EncodedRows& rows, size_t first, const LowRankFactors* factors);

  const Linear& operator[](size_t index) const { return linears_[index]; }

 private:
  Linear pack(const EncodedRows& rows, size_t first, size_t count, Epilogue epilogue);
  Linear pack_floats(const Matrix& weights);

  Processor processor_;
  std::vector<Buffer> tiles_;
  std::vector<Linear> linears_;
};

}  // namespace lowbit

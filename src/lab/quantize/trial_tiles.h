#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "formats/rounding.h"
#include "lab/quantize/float_block.h"
#include "lab/quantize/low_rank.h"

namespace lowbit {

/// Rows of blocks, end to end.
struct EncodedRows {
  const Format* format = nullptr;
  size_t inputs = 0;
  std::vector<std::byte> bytes{};
  ChannelScales channel_scales{};

  size_t row_bytes() const { return format->bytes_for(inputs); }
  const std::byte* row(size_t index) const { return &bytes[index * row_bytes()]; }
  /// `more` has the same format and channel scales, unless there are no rows yet.
  void append(const EncodedRows& more);
};

/// Rounds to nearest.
EncodedRows encode_rows(const Matrix& weights, const Rounding& rounding, ThreadPool& pool);

/// Gives matrices of a plan's stack tiles for as long as it lives, so that their block can run.
class TrialTiles {
 public:
  explicit TrialTiles(const ComputeContext& compute) : compute_(compute) {}
  ~TrialTiles();
  TrialTiles(const TrialTiles&) = delete;
  TrialTiles& operator=(const TrialTiles&) = delete;

  /// As `pack_fine` does, for a whole block.
  void lend_fine(const FloatBlock& block);
  /// Puts `linear` in the place of one of the projections' matrices.
  void lend(const FloatProjections& projections, const FloatMatrix& matrix, Linear linear);

  /// In 8 bits, which is close to the weights themselves and several times as fast; in f32 if `is_exact`.
  Linear pack_fine(const FloatMatrix& matrix, bool is_exact = false);
  /// From encoded rows, among which the matrix starts at `first`. `factors` may be null.
  Linear pack(const FloatMatrix& matrix, const EncodedRows& rows, size_t first, const LowRankFactors* factors);

 private:
  Linear pack_rows(const EncodedRows& rows, size_t first, size_t count, Epilogue epilogue);
  Linear pack_floats(const Matrix& weights);

  ComputeContext compute_;
  std::vector<Buffer> tiles_;
  std::vector<std::pair<Linear*, Linear>> replaced_;
};

}  // namespace lowbit

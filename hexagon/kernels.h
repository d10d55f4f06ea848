#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lowbit_hvx.h"

namespace lowbit::hvx {

inline constexpr size_t kRows = LOWBIT_HVX_STRIP_ROWS;
/// Codes are stored a run at a time, and a run is a fold where rows have several scales.
inline constexpr size_t kRun = 32;
inline constexpr int kOctets = kRun / 8;

/// The multiplier takes weights as unsigned bytes, so each is its integer plus a constant, the encoding's zero.
inline constexpr int kTableZero = 128;

/// 32 activations of one token.
struct InputRun {
  uint64_t octets[kOctets];
  /// In the first run of a fold, what its sum starts from: minus the zero times the sum of the fold's activations.
  int32_t start;
};

/// The codes of 128 rows. A run has a word for each bit of a code, and a word has four bytes of each row in turn.
struct Strip {
  const uint8_t* codes;  ///< The first run.
  size_t runs;
  size_t runs_per_tile;  ///< A power of two.
  size_t gap_bytes; ///< The scales between one tile's codes and the next's.
  const int8_t* table;   ///< The integers of 16 codes, if it has a table.
};

/// Reads `input[runs][tokens]` and writes `sums[folds][tokens][kRows]`.
using Kernel = void(const Strip& strip, const InputRun* input, size_t tokens, int32_t* sums);

Kernel four_bits_by_run, four_bits_by_row, table_by_run, two_bits_by_run, two_bits_by_row;

}  // namespace lowbit::hvx

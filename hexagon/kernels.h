#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lowbit_hvx.h"

namespace lowbit::hvx {

inline constexpr size_t kRows = LOWBIT_HVX_STRIP_ROWS;
/// Codes are stored a run at a time, and a run is a fold where rows have several scales.
inline constexpr size_t kRun = 32;
inline constexpr int kOctets = kRun / 8;

/// Maps the low five bits of a byte, whatever its other three are. vlut32 finds entry i in halfword i of a vector.
struct ByteTable {
  alignas(128) uint8_t bytes[128] = {};

  constexpr explicit ByteTable(int (*entry)(int bits)) {
    for (int bits = 0; bits < 32; ++bits) bytes[2 * bits] = entry(bits);
  }
};

/// 32 activations of one token.
struct InputRun {
  uint64_t octets[kOctets];
  /// The kernels multiply by unsigned weights, each its integer plus the encoding's zero. So a fold's sum starts from
  /// minus that zero times the sum of its activations, which its first run has here.
  int32_t start;
};

/// The codes of 128 rows. A run has a word for each bit of a code, and a word has four bytes of each row in turn.
struct Strip {
  const uint8_t* codes;  ///< The first run.
  size_t runs;
  size_t runs_per_tile;    ///< A power of two.
  size_t gap_bytes;        ///< The scales between one tile's codes and the next's.
  const ByteTable* table;  ///< The unsigned weight of each code, unless that is the code itself.
};

/// Reads `input[runs][tokens]` and writes `sums[folds][tokens][kRows]`.
using Kernel = void(const Strip& strip, const InputRun* input, size_t tokens, int32_t* sums);

Kernel four_bits_by_run, four_bits_by_row, table_by_run, two_bits_by_run, two_bits_by_row, trellis_by_row;

}  // namespace lowbit::hvx

// Exact integer products of 4-bit and ternary weights with int8 activations, on Hexagon V66 or later.
//
// The weights are read in place from a file that `lowbit pack --target hvx` wrote. Nothing here allocates, keeps state
// or calls another library, so threads may share a matrix and an input, each with its own 128-byte HVX context.
// docs/reference/accelerators.md has a whole product, from finding a matrix to folding its sums.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using): this header is C too.

enum {
  LOWBIT_HVX_STRIP_ROWS = 128,  ///< Outputs that are computed together.
  LOWBIT_HVX_ALIGNMENT = 128,   ///< Of tiles, of the room for an input, and of sums, in bytes.
};

typedef enum {
  LOWBIT_HVX_OK,
  LOWBIT_HVX_NO_KERNEL,     ///< The encoding is none of those in docs/reference/accelerators.md.
  LOWBIT_HVX_OTHER_TARGET,  ///< The file was not packed for hvx.
  LOWBIT_HVX_BAD_SHAPE,   ///< The shape is empty, has over 2^20 inputs (2^17 in a trellis), or does not match the size
                          ///< in bytes.
  LOWBIT_HVX_MISALIGNED,  ///< An address is no multiple of LOWBIT_HVX_ALIGNMENT.
  LOWBIT_HVX_NO_SUCH_STRIP,
  LOWBIT_HVX_OTHER_INPUT,  ///< It was prepared for another encoding or another number of inputs.
} LowbitHvxStatus;

/// An entry of `stored` in the output of `lowbit inspect FILE --json`.
typedef struct {
  const char* encoding;
  size_t tile_rows;
  size_t rows;        ///< shape[0]
  size_t inputs;      ///< shape[1]
  const void* tiles;  ///< The address of the file's byte at `offset`.
  size_t bytes;
} LowbitHvxStored;

/// Filled by lowbit_hvx_open, and only read after that. The tiles must outlive it.
typedef struct {
  size_t strips;       ///< The rows over LOWBIT_HVX_STRIP_ROWS, rounded up.
  size_t folds;        ///< Sums for each row and token: one for each 32 inputs, or 1 where a row has one scale.
  size_t token_bytes;  ///< The room that a token takes in an input.

  // The rest is the library's own.
  const struct LowbitHvxEncoding* encoding;
  const uint8_t* tiles;
  size_t inputs;
  size_t strip_bytes;
} LowbitHvxMatrix;

/// Filled by lowbit_hvx_prepare, and the library's own.
typedef struct {
  const struct LowbitHvxEncoding* encoding;
  const void* runs;
  size_t inputs;
  size_t tokens;
} LowbitHvxInput;

// NOLINTEND(modernize-use-using)

LowbitHvxStatus lowbit_hvx_open(const LowbitHvxStored* stored, LowbitHvxMatrix* matrix);

/// Turns `codes[tokens][inputs]` into an input for every matrix with this encoding and this number of inputs. It lives
/// in `room`, which has `tokens * token_bytes` bytes.
LowbitHvxStatus lowbit_hvx_prepare(const LowbitHvxMatrix* matrix, const int8_t* codes, size_t tokens, void* room,
                                   LowbitHvxInput* input);

/// Writes `sums[folds][tokens][LOWBIT_HVX_STRIP_ROWS]`: over each fold, the sum of a weight's integer times its code.
/// In the last strip, those past the matrix's last row mean nothing.
LowbitHvxStatus lowbit_hvx_multiply(const LowbitHvxMatrix* matrix, size_t strip, const LowbitHvxInput* input,
                                    int32_t* sums);

/// Writes `scales[folds][LOWBIT_HVX_STRIP_ROWS]`. A weight is exactly its integer times its fold's scale.
LowbitHvxStatus lowbit_hvx_scales(const LowbitHvxMatrix* matrix, size_t strip, float* scales);

#ifdef __cplusplus
}
#endif

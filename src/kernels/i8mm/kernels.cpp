#define LOWBIT_PRIMITIVES "kernels/dotprod/primitives.h"
#include "kernels/generic/rows_by_encoding.h"
#include "kernels/i8mm/pair_matmul.h"

namespace lowbit {
namespace {

/// About where the multiplications that `smmla` saves have paid for the panel.
constexpr size_t kLeastTokens = 8;

constexpr MatmulRows kRows = for_each_encoding(MatmulRows{}, []<const Encoding & kEncoding>(MatmulRows& rows) {
  if constexpr (kTilesOf<kEncoding>.element == Element::integer) {
    rows.add({kEncoding.element == Element::trit ? "i2_s-panel" : "panel", kLayoutOf<kEncoding>,
              kPairInput<kTilesOf<kEncoding>>, kLeastTokens, PairMatmul<kEncoding>::multiply});
  }
});

}  // namespace

extern constexpr Table<MatmulKernel> kI8mmMatmuls = kRows.table();

}  // namespace lowbit

#define LOWBIT_PRIMITIVES "kernels/neon/primitives.h"
#define LOWBIT_SME_STATE "za", "zt0"
#include "kernels/sme2/grouped_panel.h"
#include "kernels/sme2/matrix_vector.h"

namespace lowbit {
namespace {

/// `luti` looks up every code of a word at once, in their order within each byte; `uzp` sorts them back into quads.
template <const Encoding& kEncoding>
struct TableExpander {
  static constexpr auto kValues = [] {
    struct {
      int32_t of[16];
    } values{};
    for (int code = 0; code < 16; ++code) {
      values.of[code] = kIsTable<kEncoding.table> ? int32_t{kEncoding.table[code]} : code - kEncoding.codes.zero;
    }
    return values;
  }();

  LOWBIT_INLINE static void start() LOWBIT_STREAMING { svldr_zt(0, kValues.of); }

  LOWBIT_INLINE static svint8x4_t expand(svuint8_t word) LOWBIT_STREAMING {
    if constexpr (kEncoding.codes.low_bits == 2) return svuzp(svluti2_lane_zt_s8_x4(0, word, 0));
    const svint8x2_t quads = svuzp(svluti4_lane_zt_s8_x2(0, word, 0));
    return svcreate4(svget2(quads, 0), svget2(quads, 1), svundef_s8(), svundef_s8());
  }
};

bool has_512_bit_vectors() {
  return svcntsb() == 64;
}

template <const Encoding& kEncoding>
void multiply_few_tokens(const MatmulArgs& product) {
  constexpr const Encoding& kTiles = kTilesOf<kEncoding>;
  if constexpr (kTakesMatrixVector<kTiles>) {
    if (product.tokens == 1 && has_512_bit_vectors()) {
      stream_matrix_vector<kTiles>(product.weights, product.strip_bytes, whole_product<kEncoding>(product));
      return finish_product<kEncoding>(product);
    }
  }
  if constexpr (kTiles.codes.low_bits <= 4) {
    multiply_on_matrix_unit<kEncoding, TableExpander>(product);
  } else {
    multiply_on_matrix_unit<kEncoding, ShiftExpander>(product);
  }
}

void stream_groups(const PanelRun* runs, const Pass& pass) {
  (has_512_bit_vectors() ? stream_grouped_panel : stream_panel<false>)(runs, pass);
}

constexpr MatmulRows kRows = for_each_encoding(MatmulRows{}, []<const Encoding & kEncoding>(MatmulRows& rows) {
  constexpr const Encoding& kTiles = kTilesOf<kEncoding>;
  if constexpr (kFitsFused<kTiles>)
    rows.add(matrix_unit_row<kEncoding>("sme2-fused", 1, multiply_few_tokens<kEncoding>));
  if constexpr (kFitsTiles<kTiles> && kTiles.scale != ScaleType::none) {
    rows.add(
        matrix_unit_row<kEncoding>("sme2-panel", kPanelTokens, multiply_by_matrix_panel<kEncoding, stream_groups>));
  }
});

}  // namespace

extern constexpr KernelAdditions kSme2Kernels{kRows.table()};

}  // namespace lowbit

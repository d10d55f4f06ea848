#pragma once

#include "kernels/generic/rows_by_encoding.h"
#include "kernels/sme/outer_products.h"

/// The SME decode kernel. It reads the packed tiles in streaming mode, and one pass serves a whole vector of tokens.
///
/// An `Expander<encoding>` has a `start()`, and an `expand(word)` that turns a word of codes into quads of integers.
namespace lowbit {
namespace {

template <const Encoding& kEncoding>
class ShiftExpander {
 public:
  LOWBIT_INLINE static void start() __arm_streaming {}

  LOWBIT_INLINE static svint8x4_t expand(svuint8_t word) __arm_streaming {
    return svcreate4(field<0>(word), field<1>(word), field<2>(word), field<3>(word));
  }

 private:
  static constexpr int kBits = kEncoding.codes.low_bits;

  template <int kIndex>
  LOWBIT_INLINE static svint8_t field(svuint8_t word) __arm_streaming {
    const svbool_t all = svptrue_b8();
    if (kIndex * kBits >= 8) return svundef_s8();
    if (kIndex > 0) word = svlsr_x(all, word, kIndex * kBits);
    if ((kIndex + 1) * kBits < 8) word = svand_x(all, word, static_cast<uint8_t>((1 << kBits) - 1));
    if constexpr (kIsTable<kEncoding.table>) return svtbl(svld1rq(all, kEncoding.table), word);
    return svreinterpret_s8(svsub_x(all, word, static_cast<uint8_t>(kEncoding.codes.zero)));
  }
};

template <const Encoding& kEncoding, class Expander>
struct PackedWeights {
  using Tile = PackedTile<kEncoding>;
  static constexpr int kQuadsInWord = 8 / kEncoding.codes.low_bits;
  static constexpr size_t kRunsInTile = kEncoding.group / kRun;

  const std::byte* tiles;
  size_t strip_bytes;
  int64_t outputs;

  /// One field of a vector of outputs, which lie in one strip or in two.
  template <class Field>
  LOWBIT_INLINE svuint32_t gather(size_t offset, int64_t output) const __arm_streaming {
    const svbool_t wanted = first_lanes(outputs - output);
    const svbool_t in_first = svand_z(wanted, wanted, first_lanes(kTileRows));
    const std::byte* first = tiles + output / kTileRows * strip_bytes + offset + output % kTileRows * sizeof(Field);
    const std::byte* second = first + strip_bytes - kTileRows * sizeof(Field);
    return svorr_x(svptrue_b32(), load_field<Field>(in_first, first),
                   load_field<Field>(svnot_z(wanted, in_first), second));
  }

  LOWBIT_INLINE svint8x4_t quads(size_t run, int word, int64_t output) const LOWBIT_STREAMING {
    const size_t codes = run / kRunsInTile * Tile::kBytes + Tile::kCodesAt + run % kRunsInTile * Tile::kRunBytes;
    return Expander::expand(svreinterpret_u8(gather<uint32_t>(codes + word * kTileRows * kQuad, output)));
  }

  LOWBIT_INLINE svfloat32_t scales(size_t run, int64_t output) const __arm_streaming {
    const svbool_t all = svptrue_b32();
    const size_t tile = run / kRunsInTile * Tile::kBytes;
    if constexpr (kEncoding.scale == ScaleType::f16) {
      return svcvt_f32_x(all, svreinterpret_f16(gather<uint16_t>(tile, output)));
    } else {
      // Code 0 is 2^-127, an f32 denormal.
      constexpr float kFactor = power_of_two(kEncoding.scale_exponent);
      const svuint32_t bits = svmax_x(all, svlsl_x(all, gather<uint8_t>(tile, output), 23), 1 << 22);
      return svmul_x(all, svreinterpret_f32(bits), kFactor);
    }
  }

 private:
  template <class Field>
  LOWBIT_INLINE static svuint32_t load_field(svbool_t lanes, const std::byte* from) __arm_streaming {
    const auto* fields = reinterpret_cast<const Field*>(from);
    if constexpr (sizeof(Field) == 1) {
      return svld1ub_u32(lanes, fields);
    } else if constexpr (sizeof(Field) == 2) {
      return svld1uh_u32(lanes, fields);
    } else {
      return svld1(lanes, fields);
    }
  }
};

template <const Encoding& kEncoding, class Expander>
[[gnu::noinline]] __arm_locally_streaming __arm_new(LOWBIT_SME_STATE) void stream_packed(const std::byte* tiles,
                                                                                         size_t strip_bytes,
                                                                                         const Pass& shared) {
  const Pass pass = shared;
  Expander::start();
  run_pass<kEncoding.scale == ScaleType::none, 1>(PackedWeights<kEncoding, Expander>{tiles, strip_bytes, pass.outputs},
                                                  pass);
}

template <const Encoding& kEncoding, template <const Encoding&> class Expander>
void multiply_on_matrix_unit(const MatmulArgs& product) {
  constexpr const Encoding& kTiles = kTilesOf<kEncoding>;
  constexpr size_t kTilesAt = kLayoutOf<kEncoding>.tiles_at();
  stream_packed<kTiles, Expander<kTiles>>(product.weights + kTilesAt, product.strip_bytes,
                                          whole_product<kEncoding>(product));
  finish_product<kEncoding>(product);
}

/// The encodings that the decode kernel supports: one plane of codes, with an f16 or E8M0 scale or none.
template <const Encoding& kEncoding>
constexpr bool kFitsFused =
    kFitsTiles<kEncoding> && !kEncoding.is_expanded && kEncoding.codes.high_bits == 0 &&
    kEncoding.codes.low_bits >= 2 &&
    (kEncoding.scale == ScaleType::none || kEncoding.scale == ScaleType::f16 || kEncoding.scale == ScaleType::e8m0);

}  // namespace
}  // namespace lowbit

#pragma once

#include "kernels/sme/fused.h"

/// Decode of one token by SME2's `usdot`, which adds the dot products of four vectors to four rows of ZA. It needs
/// vectors of 512 bits, and takes 16 strips at a time.
///
/// A vector of codes is two words of a tile, so its halves are the same 8 outputs at different inputs. Each strip has
/// one row in each of these tiles of ZA, and reading a tile by columns gives vectors whose lanes are the strips:
///
///     tile 0    the run's sums: 8 outputs for the first half, and the same 8 for the second
///     tile 1    the run's scales: 8 of f16, in 4 columns
///
/// Tile 3 holds the float totals in that transposed form.
namespace lowbit {
namespace {

constexpr int kStripsAtOnce = 16;

template <const Encoding& kEncoding>
constexpr bool kTakesMatrixVector =
    kEncoding.group == kRun && !kIsTable<kEncoding.table> && kEncoding.codes.low_bits >= 4 &&
    (kEncoding.scale == ScaleType::f16 || kEncoding.scale == ScaleType::none);

// These functions are assembly because clang does not use SME2's loads to strided registers, which deal four strips'
// vectors out to groups of four, and copies the registers instead. The first two take the strips at `offsets[0]`,
// `[4]`, `[8]` and `[12]`, since those rows of a tile form ZA's group of vectors number kGroup.
#define LOWBIT_CODE_REGISTERS \
  "z16", "z17", "z18", "z19", "z20", "z21", "z22", "z23", "z24", "z25", "z26", "z27", "z28", "z29", "z30", "z31"

template <int kGroup>
LOWBIT_INLINE void add_bytes(const std::byte* codes, const size_t* offsets, svint8_t x) LOWBIT_STREAMING {
  asm volatile(
      R"(
      ld1b {z16.b, z20.b, z24.b, z28.b}, %[all]/z, [%[codes], %[a]]
      ld1b {z17.b, z21.b, z25.b, z29.b}, %[all]/z, [%[codes], %[b]]
      ld1b {z18.b, z22.b, z26.b, z30.b}, %[all]/z, [%[codes], %[c]]
      ld1b {z19.b, z23.b, z27.b, z31.b}, %[all]/z, [%[codes], %[d]]
      usdot za.s[%w[base], %[group], vgx4], {z16.b-z19.b}, %[x].b[0]
      usdot za.s[%w[base], %[group], vgx4], {z20.b-z23.b}, %[x].b[1]
      usdot za.s[%w[base], %[group], vgx4], {z24.b-z27.b}, %[x].b[2]
      usdot za.s[%w[base], %[group], vgx4], {z28.b-z31.b}, %[x].b[3])"
      :
      : [all] "Uph"(svptrue_c8()), [codes] "r"(codes), [a] "r"(offsets[0]), [b] "r"(offsets[4]), [c] "r"(offsets[8]),
        [d] "r"(offsets[12]), [base] "Uci"(kGroup / 8 * 8), [group] "i"(kGroup % 8), [x] "x"(x)
      : LOWBIT_CODE_REGISTERS, "za", "memory");
}

/// Adds 16 times the products. SME2 can shift four vectors at once but cannot mask them, so this uses
/// 16 (low x0 + high x1) = byte x1 + (16 low) x0 - low x1.
template <int kGroup>
LOWBIT_INLINE void add_nibbles(const std::byte* codes, const size_t* offsets, svint8_t x) LOWBIT_STREAMING {
  asm volatile(R"(
      ld1b {z16.b, z24.b}, %[all]/z, [%[codes], %[a]]
      ld1b {z17.b, z25.b}, %[all]/z, [%[codes], %[b]]
      ld1b {z18.b, z26.b}, %[all]/z, [%[codes], %[c]]
      ld1b {z19.b, z27.b}, %[all]/z, [%[codes], %[d]]
      usdot za.s[%w[base], %[group], vgx4], {z16.b-z19.b}, %[x].b[1]
      usdot za.s[%w[base], %[group], vgx4], {z24.b-z27.b}, %[x].b[3]
      urshl {z16.b-z19.b}, {z16.b-z19.b}, %[up].b
      urshl {z24.b-z27.b}, {z24.b-z27.b}, %[up].b
      usdot za.s[%w[base], %[group], vgx4], {z16.b-z19.b}, %[x].b[0]
      usdot za.s[%w[base], %[group], vgx4], {z24.b-z27.b}, %[x].b[2]
      urshl {z16.b-z19.b}, {z16.b-z19.b}, %[down].b
      urshl {z24.b-z27.b}, {z24.b-z27.b}, %[down].b
      usdot za.s[%w[base], %[group], vgx4], {z16.b-z19.b}, %[minus_x].b[1]
      usdot za.s[%w[base], %[group], vgx4], {z24.b-z27.b}, %[minus_x].b[3])"
               :
               : [all] "Uph"(svptrue_c8()), [codes] "r"(codes), [a] "r"(offsets[0]), [b] "r"(offsets[4]),
                 [c] "r"(offsets[8]), [d] "r"(offsets[12]), [base] "Uci"(kGroup / 8 * 8), [group] "i"(kGroup % 8),
                 [x] "x"(x), [minus_x] "x"(svneg_x(svptrue_b8(), x)), [up] "x"(svdup_s8(4)), [down] "x"(svdup_s8(-4))
               : LOWBIT_CODE_REGISTERS, "za", "memory");
}

/// Loads the scales of the strips from kFirst to kFirst + 3 into those rows of tile 1.
template <int kFirst>
LOWBIT_INLINE void load_scales(const std::byte* tiles, const size_t* offsets) LOWBIT_STREAMING {
  asm volatile(R"(
      ld1b {za0h.b[%w[base], 1]}, %[scales]/z, [%[tiles], %[a]]
      ld1b {za0h.b[%w[base], 5]}, %[scales]/z, [%[tiles], %[b]]
      ld1b {za0h.b[%w[base], 9]}, %[scales]/z, [%[tiles], %[c]]
      ld1b {za0h.b[%w[base], 13]}, %[scales]/z, [%[tiles], %[d]])"
               :
               : [scales] "Upl"(svptrue_pat_b8(SV_VL16)), [tiles] "r"(tiles), [a] "r"(offsets[kFirst]),
                 [b] "r"(offsets[kFirst + 1]), [c] "r"(offsets[kFirst + 2]), [d] "r"(offsets[kFirst + 3]),
                 [base] "Ucj"(4 * kFirst)
               : "za", "memory");
}

template <const Encoding& kEncoding>
class MatrixVector {
  using Tile = PackedTile<kEncoding>;
  static constexpr bool kHasNibbles = kEncoding.codes.low_bits == 4;
  static constexpr bool kWholeRow = kEncoding.scale == ScaleType::none;
  static constexpr uint64_t kSumTileMask = 0b0001'0001;
  /// The two groups of four vectors that hold the totals, of outputs 0 to 3 and 4 to 7.
  static constexpr uint32_t kFirstTotals = 3;
  static constexpr uint32_t kLastTotals = 7;

 public:
  /// Where strips run short, the last is taken again.
  LOWBIT_INLINE MatrixVector(const std::byte* tiles, size_t strip_bytes, size_t strips) __arm_streaming
      : tiles_(tiles) {
    const size_t last = (strips - 1) * strip_bytes;
    LOWBIT_UNROLL for (size_t s = 0; s < kStripsAtOnce; ++s) offsets_[s] =
        s * strip_bytes < last ? s * strip_bytes : last;
  }

  /// Fills y with the floats of the outputs, or where a row is one sum, with its integers.
  LOWBIT_INLINE void multiply(const std::byte* x, size_t runs, int64_t outputs, float* y) LOWBIT_STREAMING {
    svzero_za();
    svint32_t code_sum = svdup_s32(0);
    LOWBIT_ROLLED for (const std::byte* end = x + runs * kRunBytesPerToken; x < end; x += kRunBytesPerToken) {
      const svint8_t codes = svld1(svwhilelt_b8(0, kRun), reinterpret_cast<const int8_t*>(x));
      const svint32_t run_sum = svdup_s32(static_cast<int32_t>(svaddv(svptrue_b8(), codes)));
      add_run(codes);
      if constexpr (kWholeRow) {
        code_sum = svadd_x(svptrue_b32(), code_sum, run_sum);
      } else {
        fold(run_sum, svdup_f32(*reinterpret_cast<const float*>(x + kRun)));
      }
      tiles_ += Tile::kBytes;
    }
    if constexpr (kWholeRow) {
      const svint32x4_t first = sums(0, code_sum);
      svwrite_ver_za32_vg4(0, 4, sums(4, code_sum));
      svwrite_ver_za32_vg4(0, 0, first);
    } else {
      svwrite_ver_za32_vg4(0, 0, svread_za32_f32_vg1x4(kFirstTotals));
      svwrite_ver_za32_vg4(0, 4, svread_za32_f32_vg1x4(kLastTotals));
    }
    for (uint32_t strip = 0; strip < kStripsAtOnce && outputs > 0; ++strip, outputs -= kTileRows, y += kTileRows) {
      svst1_hor_za32(0, strip, svwhilelt_b32(int64_t{0}, outputs < kTileRows ? outputs : kTileRows), y);
    }
  }

 private:
  /// `usdot` picks one of the four quads in each quarter of x. So the first half gets those of the even words.
  LOWBIT_INLINE void add_run(svint8_t run) const LOWBIT_STREAMING {
    static constexpr uint32_t kByteQuads[] = {0, 2, 4, 6, 0, 2, 4, 6, 1, 3, 5, 7, 1, 3, 5, 7};
    static constexpr uint32_t kNibbleQuads[] = {0, 1, 4, 5, 0, 1, 4, 5, 2, 3, 6, 7, 2, 3, 6, 7};
    const svuint32_t order = svld1(svptrue_b32(), kHasNibbles ? kNibbleQuads : kByteQuads);
    const svint8_t x = svreinterpret_s8(svtbl(svreinterpret_u32(run), order));
    add_group<0>(x);
    add_group<1>(x);
    add_group<2>(x);
    add_group<3>(x);
  }

  template <int kFirstStrip>
  LOWBIT_INLINE void add_group(svint8_t x) const LOWBIT_STREAMING {
    if constexpr (kHasNibbles) {
      add_nibbles<4 * kFirstStrip>(tiles_ + Tile::kCodesAt, offsets_ + kFirstStrip, x);
    } else {
      add_bytes<4 * kFirstStrip>(tiles_ + Tile::kCodesAt, offsets_ + kFirstStrip, x);
    }
  }

  /// The exact sums of four outputs of each strip. `code_sum`, that of the activations, takes off the codes' zero.
  LOWBIT_INLINE static svint32x4_t sums(uint32_t output, svint32_t code_sum) LOWBIT_STREAMING {
    const svbool_t all = svptrue_b32();
    const svint32x4_t a = svread_ver_za32_s32_vg4(0, output);
    const svint32x4_t b = svread_ver_za32_s32_vg4(0, output + kTileRows);
    svint32x4_t both = svcreate4(svadd_x(all, svget4(a, 0), svget4(b, 0)), svadd_x(all, svget4(a, 1), svget4(b, 1)),
                                 svadd_x(all, svget4(a, 2), svget4(b, 2)), svadd_x(all, svget4(a, 3), svget4(b, 3)));
    if constexpr (kHasNibbles) both = svrshl(both, svdup_s32(-4));
    return svadd(both, svmul_x(all, code_sum, -kEncoding.codes.zero));
  }

  /// The scale step of docs/internals/arithmetic.md.
  LOWBIT_INLINE void fold(svint32_t code_sum, svfloat32_t x_scale) const LOWBIT_STREAMING {
    load_scales<0>(tiles_, offsets_);
    load_scales<4>(tiles_, offsets_);
    load_scales<8>(tiles_, offsets_);
    load_scales<12>(tiles_, offsets_);
    const svuint32x4_t pairs = svread_ver_za32_u32_vg4(1, 0);
    svmla_za32_vg1x4(kFirstTotals, scaled(sums(0, code_sum), svget4(pairs, 0), svget4(pairs, 1)), x_scale);
    svmla_za32_vg1x4(kLastTotals, scaled(sums(4, code_sum), svget4(pairs, 2), svget4(pairs, 3)), x_scale);
    svzero_mask_za(kSumTileMask);
  }

  LOWBIT_INLINE static svfloat32x4_t scaled(svint32x4_t sums, svuint32_t first, svuint32_t second) __arm_streaming {
    const svbool_t all = svptrue_b32();
    const svfloat32x4_t floats = svcvt_f32(sums);
    return svcreate4(svmul_x(all, svget4(floats, 0), svcvt_f32_x(all, svreinterpret_f16(first))),
                     svmul_x(all, svget4(floats, 1), svcvtlt_f32_x(all, svreinterpret_f16(first))),
                     svmul_x(all, svget4(floats, 2), svcvt_f32_x(all, svreinterpret_f16(second))),
                     svmul_x(all, svget4(floats, 3), svcvtlt_f32_x(all, svreinterpret_f16(second))));
  }

  const std::byte* tiles_;  ///< The first strip's tile for the run at hand.
  size_t offsets_[kStripsAtOnce];
};

template <const Encoding& kEncoding>
[[gnu::noinline]] __arm_locally_streaming __arm_new(LOWBIT_SME_STATE) void stream_matrix_vector(const std::byte* tiles,
                                                                                                size_t strip_bytes,
                                                                                                const Pass& pass) {
  constexpr int64_t kOutputs = int64_t{kStripsAtOnce} * kTileRows;
  for (int64_t output = 0; output < pass.outputs; output += kOutputs, tiles += kStripsAtOnce * strip_bytes) {
    const int64_t outputs = pass.outputs - output;
    MatrixVector<kEncoding>(tiles, strip_bytes, (outputs + kTileRows - 1) / kTileRows)
        .multiply(pass.prepared, pass.runs, outputs, pass.y + output);
  }
}

}  // namespace
}  // namespace lowbit

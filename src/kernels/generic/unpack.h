#pragma once

#include "kernels/generic/minifloats.h"
#include "kernels/kernel.h"

/// Reading the fields of a packed tile (see layout.h) into vectors whose lanes are outputs.
namespace lowbit {
namespace {

template <const Encoding& kEncoding>
constexpr Layout kLayoutOf{&kEncoding, kTileRows};

constexpr Encoding kBareTrits{.codes = encodings::kTritCodes.codes, .group = kRun, .scale = ScaleType::none};

/// For 2-bit ternary codes, the integer encoding with identical tiles; for any other encoding, that encoding.
template <const Encoding& kEncoding>
constexpr const Encoding& kTilesOf = kEncoding.packing == TritPacking::codes ? kBareTrits : kEncoding;

/// One quad from a run of `kCount` codes.
template <Planes kPlanes, int kCount, int kQuadIndex>
LOWBIT_INLINE U8 load_quad(const std::byte* run, int vector) {
  const auto word = [&](int index)
                        LOWBIT_LAMBDA { return load<U8>(run + (index * kTileVectors + vector) * kVectorBytes); };
  constexpr QuadPlace kLow = low_place(kPlanes, kQuadIndex);
  U8 codes = bit_field<kPlanes.low_bits, kLow.shift, 0>(word(kLow.word));
  if constexpr (kPlanes.high_bits != 0) {
    constexpr QuadPlace kHigh = high_place(kPlanes, kCount, kQuadIndex);
    codes |= bit_field<kPlanes.high_bits, kHigh.shift, kPlanes.low_bits>(word(kHigh.word));
  }
  return codes;
}

/// The scale of one row of a ternary strip, or a vector of them from that row on.
template <class Floats>
LOWBIT_INLINE Floats row_scales(const MatmulArgs& product, const std::byte* strip, size_t row) {
  return load<Floats>(strip + row * sizeof(float)) * product.ternary_scale;
}

constexpr ByteTable kHif4Shifts[] = {tabulate([](int bits) { return hif4_shift(bits, 0); }),
                                     tabulate([](int bits) { return hif4_shift(bits, 1); })};

/// One tile of an integer or minifloat encoding.
template <const Encoding& kEncoding>
struct PackedTile {
  static constexpr Layout kLayout = kLayoutOf<kEncoding>;
  static constexpr size_t kBytes = kLayout.tile_bytes();
  static constexpr size_t kOffsetAt = kLayout.offset_at();
  static constexpr size_t kSubCodesAt = kLayout.sub_codes_at();
  static constexpr size_t kCodesAt = kLayout.codes_at();
  static constexpr size_t kRunBytes = kLayout.run_bytes();
  static constexpr int kSubCodes = sub_code_count(kEncoding);

  static constexpr int kScales = kEncoding.group / scale_span(kEncoding);

  const std::byte* bytes;

  LOWBIT_INLINE void load_scales(FloatTile (&scales)[kScales]) const {
    constexpr float kFactor = power_of_two(kEncoding.scale_exponent);
    if constexpr (kEncoding.scale == ScaleType::e4m3) {
      LOWBIT_UNROLL for (int i = 0; i < kScales; i += 2) {
        decode_minifloats<Element::e4m3, kEncoding.scale_exponent>(bytes + i * kTileRows, scales + i);
      }
    }
    LOWBIT_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      if constexpr (kEncoding.scale == ScaleType::f16) {
        scales[0][v] = load_f16(bytes + v * kLanes * 2);
        if constexpr (kEncoding.scale_exponent != 0) scales[0][v] *= kFactor;
      } else if constexpr (kEncoding.scale == ScaleType::none) {
        scales[0][v] = splat(1.0F);
      } else if constexpr (kEncoding.scale == ScaleType::e8m0) {
        // Code 0 is 2^-127, an f32 denormal.
        scales[0][v] = as<F32>(kLarger((load_i8(bytes + v * kLanes) & 0xFF) << 23, splat(1 << 22))) * kFactor;
      } else if constexpr (kEncoding.scale == ScaleType::hif4) {
        constexpr auto kLeast = __builtin_bit_cast(uint32_t, e6m2_value(0) * kFactor);
        scales[0][v] = as<F32>((load<U32>(bytes + v * kVectorBytes) >> 24 << 21) + kLeast);
      }
    }
  }

  LOWBIT_INLINE F32 offset(int vector) const { return load_f16(bytes + kOffsetAt + vector * kLanes * 2); }

  template <int kQuadIndex>
  LOWBIT_INLINE U8 sub_codes(int vector) const {
    return load_quad<kEncoding.sub_codes, kSubCodes, kQuadIndex>(bytes + kSubCodesAt, vector);
  }

  /// The integer that sub-code `kIndex` stands for.
  template <int kIndex>
  LOWBIT_INLINE I32 sub_integer(int vector) const {
    const U8 code = pick_bytes<kIndex % kQuad, kNone, kNone, kNone>(sub_codes<kIndex / kQuad>(vector));
    return as<I32>(code) - kEncoding.sub_codes.zero;
  }

  /// The integers of two sub-codes from the same quad, in the halves of each lane.
  template <int kLow, int kHigh>
  LOWBIT_INLINE U16 sub_pair(int vector) const {
    const U8 codes = pick_bytes<kLow % kQuad, kNone, kHigh % kQuad, kNone>(sub_codes<kLow / kQuad>(vector));
    return as<U16>(codes) - static_cast<uint16_t>(kEncoding.sub_codes.zero);
  }

  template <int kQuadIndex>
  LOWBIT_INLINE U8 codes(int run, int vector) const {
    return load_quad<kEncoding.codes, kRun, kQuadIndex>(bytes + kCodesAt + run * kRunBytes, vector);
  }

  /// The integers of one quad of each row, plus `kLift`. For HiF4, kLift must make all of them non-negative.
  template <int kQuadIndex, int kLift>
  LOWBIT_INLINE U8 lifted(int run, int vector) const {
    const U8 quads = codes<kQuadIndex>(run, vector);
    if constexpr (kIsTable<kEncoding.table>) {
      return shuffle(load_repeated(kEncoding.table) + uint8_t{kLift}, quads);
    } else if constexpr (kEncoding.scale == ScaleType::hif4) {
      // Read as one number with four signed base-256 digits, a quad doubles in one shift. Adding kLift undoes the
      // borrows between digits.
      const U32 digits = as<U32>(quads) - kEncoding.codes.zero * 0x01010101U;
      return as<U8>((digits << shifts<kQuadIndex>(run, vector)) + kLift * 0x01010101U);
    } else {
      return quads + static_cast<uint8_t>(kLift - kEncoding.codes.zero);
    }
  }

  /// The integers of one quad of each row, as signed bytes.
  template <int kQuadIndex>
  LOWBIT_INLINE U8 integers(int run, int vector) const {
    constexpr uint8_t kLift = kEncoding.scale == ScaleType::hif4 ? 32 : 0;
    return lifted<kQuadIndex, kLift>(run, vector) - kLift;
  }

 private:
  template <int kQuadIndex>
  LOWBIT_INLINE U32 shifts(int run, int vector) const {
    const U32 of_run = load<U32>(bytes + vector * kVectorBytes) >> (run * 12);
    return as<U32>(look_up(kHif4Shifts[kQuadIndex % 2], as<U8>(of_run >> (kQuadIndex / 2 * 3) & 7)));
  }
};

}  // namespace
}  // namespace lowbit

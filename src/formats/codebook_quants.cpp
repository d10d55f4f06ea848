// GGUF's IQ1, IQ2 and IQ3 formats: indices into a codebook of vectors. We read them, and do not quantize to them.

#include <bit>

#include "formats/block.h"
#include "formats/catalog.h"

namespace lowbit::formats {
namespace {

/// A field of `kCount` words of the type `Word`. `Parts::visit(i, group, move)` calls `move(part, at, bits, to)` for
/// each part of word i: its `bits` bits from bit `at` on are those of `part` from bit `to` on.
template <class Word, size_t kCount, class Parts>
struct BitFields {
  static constexpr size_t kBytes = kCount * sizeof(Word);

  static void lower(const uint8_t* __restrict bytes, Group& __restrict group) {
    for (size_t i = 0; i < kCount; ++i) {
      Word word{};
      std::memcpy(&word, bytes + i * sizeof word, sizeof word);
      Parts::visit(i, group, [&](auto& part, size_t at, size_t bits, size_t to) {
        part |= (word >> at & ((1U << bits) - 1)) << to;
      });
    }
  }

  static void raise(const Group& __restrict group, uint8_t* __restrict bytes) {
    for (size_t i = 0; i < kCount; ++i) {
      Word word{};
      Parts::visit(i, group, [&](auto part, size_t at, size_t bits, size_t to) {
        word |= static_cast<Word>(part >> to & ((1U << bits) - 1)) << at;
      });
      std::memcpy(bytes + i * sizeof word, &word, sizeof word);
    }
  }
};

/// A byte for each of `kCount` consecutive members of Group::codes.
template <size_t kFirst>
struct Bytes {
  static void visit(size_t i, auto& group, const auto& move) { move(group.codes[kFirst + i], 0, 8, 0); }
};

template <size_t kCount>
using IndexBytes = BitFields<uint8_t, kCount, Bytes<kIndexLowAt>>;
using SignBytes = BitFields<uint8_t, 32, Bytes<kSignsAt>>;

/// Bytes that hold `kBits` high bits of each of several indices.
template <size_t kBits>
struct HighBits {
  static void visit(size_t i, auto& group, const auto& move) {
    for (size_t j = 0; j < 8 / kBits; ++j) move(group.codes[kIndexHighAt + i * 8 / kBits + j], j * kBits, kBits, 0);
  }
};

template <size_t kCount>
using ScaleNibbles = Plane<kSubCodes, PlaneShape{.count = kCount, .bits = 4, .run = 1}>;

/// Takes no bytes. Of each eight signs the file holds seven, and an even number of the eight is negative.
struct EighthSigns {
  static constexpr size_t kBytes = 0;

  static void lower(const uint8_t* /*bytes*/, Group& group) {
    for (uint8_t& signs : std::span(group.codes).subspan<kSignsAt, 32>()) signs |= (std::popcount(signs) & 1) << 7;
  }
  static void raise(const Group& /*group*/, uint8_t* /*bytes*/) {}
};

/// The 32 bits of a run's four groups of seven signs and its sub-scale, from bit `kAt` of a word on.
template <size_t kAt>
struct SignsAndScale {
  static void visit(size_t run, auto& group, const auto& move) {
    for (size_t j = 0; j < 4; ++j) move(group.codes[kSignsAt + 4 * run + j], kAt + 7 * j, 7, 0);
    move(group.sub_codes[run], kAt + 28, 4, 0);
  }
};

struct Iq2XxsRun {
  static void visit(size_t run, auto& group, const auto& move) {
    for (size_t j = 0; j < 4; ++j) move(group.codes[kIndexLowAt + 4 * run + j], 8 * j, 8, 0);
    SignsAndScale<32>::visit(run, group, move);
  }
};

struct Iq2XsVector {
  static void visit(size_t i, auto& group, const auto& move) {
    move(group.codes[kIndexLowAt + i], 0, 8, 0);
    move(group.codes[kIndexHighAt + i], 8, 1, 0);
    move(group.codes[kSignsAt + i], 9, 7, 0);
  }
};

/// The top bit is the sign of the run's delta, which we keep as the top bit of each of its four indices.
struct Iq1SRun {
  static void visit(size_t run, auto& group, const auto& move) {
    for (size_t j = 0; j < 4; ++j) {
      move(group.codes[kIndexHighAt + 4 * run + j], 3 * j, 3, 0);
      move(group.codes[kIndexHighAt + 4 * run + j], 15, 1, 3);
    }
    move(group.sub_codes[run], 12, 3, 0);
  }
};

/// Four sub-scales under a quarter of the block's f16 scale.
struct Iq1MScales {
  static void visit(size_t i, auto& group, const auto& move) {
    for (size_t j = 0; j < 4; ++j) move(group.sub_codes[4 * i + j], 3 * j, 3, 0);
    move(group.scale, 12, 4, 4 * i);
  }
};

using Iq1SBlock = Block<encodings::kIq1S, Scale, IndexBytes<32>, BitFields<uint16_t, 8, Iq1SRun>>;
using Iq1MBlock =
    Block<encodings::kIq1M, IndexBytes<32>, BitFields<uint8_t, 16, HighBits<4>>, BitFields<uint16_t, 4, Iq1MScales>>;
using Iq2XxsBlock = Block<encodings::kIq2Xxs, Scale, BitFields<uint64_t, 8, Iq2XxsRun>, EighthSigns>;
using Iq2XsBlock = Block<encodings::kIq2Xs, Scale, BitFields<uint16_t, 32, Iq2XsVector>, ScaleNibbles<16>, EighthSigns>;
using Iq2SBlock =
    Block<encodings::kIq2S, Scale, IndexBytes<32>, SignBytes, BitFields<uint8_t, 8, HighBits<2>>, ScaleNibbles<16>>;
using Iq3XxsBlock =
    Block<encodings::kIq3Xxs, Scale, IndexBytes<64>, BitFields<uint32_t, 8, SignsAndScale<0>>, EighthSigns>;
using Iq3SBlock =
    Block<encodings::kIq3S, Scale, IndexBytes<64>, BitFields<uint8_t, 8, HighBits<1>>, SignBytes, ScaleNibbles<8>>;

}  // namespace

constinit const Format kIQ1_S = read_only_format<Iq1SBlock>("iq1_s", 19);
constinit const Format kIQ1_M = read_only_format<Iq1MBlock>("iq1_m", 29);
constinit const Format kIQ2_XXS = read_only_format<Iq2XxsBlock>("iq2_xxs", 16);
constinit const Format kIQ2_XS = read_only_format<Iq2XsBlock>("iq2_xs", 17);
constinit const Format kIQ2_S = read_only_format<Iq2SBlock>("iq2_s", 22);
constinit const Format kIQ3_XXS = read_only_format<Iq3XxsBlock>("iq3_xxs", 18);
constinit const Format kIQ3_S = read_only_format<Iq3SBlock>("iq3_s", 21);

}  // namespace lowbit::formats

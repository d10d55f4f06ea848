#pragma once

#include <cstdint>

namespace lowbit {

/// A fixed table of vectors of 4 or 8 weights, which ggml's IQ1, IQ2 and IQ3 types call a grid. A row stores an index
/// for each vector, and perhaps a sign for each weight.
///
/// An entry holds 4-bit codes as a word of a tile does: its first quad in the low nibbles of the four bytes, and any
/// second quad in the high nibbles. A sign becomes bit 3 of its weight's code.
struct Codebook {
  const uint32_t* entries = nullptr;
  int entry_size = 0;  ///< Weights in an entry; 0 for no codebook.
  int high_bits = 0;   ///< An index has 8 + high_bits bits.
  bool has_signs = false;
};

/// Where Group::codes holds the fields of a codebook's group: a byte for the low 8 bits of each index, a byte for the
/// high bits of each, and a bit for each sign, from the lowest bit of the first byte on.
inline constexpr int kIndexLowAt = 0;
inline constexpr int kIndexHighAt = 64;
inline constexpr int kSignsAt = 128;

namespace codebooks {

/// The 2048 vectors of trits with a positive delta, and then the same with a negative one.
extern const uint32_t kIq1[4096];
extern const uint32_t kIq2Xxs[256], kIq2Xs[512], kIq2S[1024], kIq3Xxs[256], kIq3S[512];

}  // namespace codebooks

}  // namespace lowbit

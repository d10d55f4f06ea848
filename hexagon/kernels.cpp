// A lane is a row. One vrmpy multiplies four unsigned bytes in each of 32 lanes by four signed bytes of a scalar
// register. That form, unlike the one with two signed vectors, takes one of the two multipliers and not both.

#include "kernels.h"

#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>

namespace lowbit::hvx {
namespace {

using Vector = HVX_Vector;

/// Of a word of codes, or of one token's sums.
constexpr int kVectors = kRows * sizeof(int32_t) / sizeof(Vector);

Vector load(const ByteTable& table) {
  return *reinterpret_cast<const Vector*>(table.bytes);
}

Vector look_up(Vector table, Vector bytes) {
  return Q6_Vb_vlut32_VbVbR_nomatch(bytes, table, 0);
}

Vector shift_bytes(Vector bytes, int shift) {
  return shift == 0 ? bytes : Q6_Vub_vlsr_VubR(bytes, shift);
}

// Each of these three turns the codes at bit `shift` of a word's bytes into unsigned weights.

struct FourBits {
  static constexpr int kBits = 4;
  Vector mask = Q6_Vb_vsplat_R(15);

  explicit FourBits(const Strip& /*strip*/) {}
  Vector weights(Vector word, int shift) const {
    return shift == 0 ? Q6_V_vand_VV(word, mask) : shift_bytes(word, shift);
  }
};

struct TableCodes {
  static constexpr int kBits = 4;
  Vector table;

  explicit TableCodes(const Strip& strip) : table(load(*strip.table)) {}
  Vector weights(Vector word, int shift) const { return look_up(table, shift_bytes(word, shift)); }
};

struct TwoBits {
  static constexpr int kBits = 2;
  static constexpr ByteTable kSecondCode{[](int bits) { return bits >> 2 & 3; }};
  Vector mask = Q6_Vb_vsplat_R(3);
  Vector second_code = load(kSecondCode);

  explicit TwoBits(const Strip& /*strip*/) {}
  Vector weights(Vector word, int shift) const {
    if (shift == 2) return look_up(second_code, word);  // One instruction in place of a shift and a mask.
    return shift == 6 ? shift_bytes(word, shift) : Q6_V_vand_VV(shift_bytes(word, shift), mask);
  }
};

/// Sixteen vectors. An instruction reaches from 8 before its base register to 7 after, so the base is their middle.
template <class Element>
class Window {
 public:
  explicit Window(Element* first) : middle_(first + 8) {
    asm("" : "+r"(middle_));  // Or the compiler moves it back, and spends an addition on each of the far eight.
  }

  Element& operator[](int index) const { return middle_[index - 8]; }
  void advance(size_t vectors) { middle_ += vectors; }

 private:
  Element* middle_;
};

/// A step takes eight inputs of 32 rows. The steps of a run go down the rows first.
constexpr int kSteps = kOctets * kVectors;

struct StepWeights {
  Vector first_four;
  Vector last_four;
};

/// The codes of a run, and of the one before it.
struct RunWords {
  Window<const Vector> own;
  Window<const Vector> previous;

  Vector operator[](int index) const { return index < 0 ? previous[index + kSteps] : own[index]; }
};

/// What a trellis finds before a row's first run.
alignas(Vector) constexpr uint8_t kZeroRun[kSteps * sizeof(Vector)] = {};

template <class Codes>
[[gnu::always_inline]] inline StepWeights unpack(const Codes& codes, RunWords words, int step) {
  const int bit = step / kVectors * 2 * Codes::kBits;
  const Vector word = words[bit / 8 * kVectors + step % kVectors];
  return {codes.weights(word, bit % 8), codes.weights(word, bit % 8 + Codes::kBits)};
}

/// The table's index is the trellis's, with bit 4 set for the complement.
struct TrellisCodes {
  static constexpr int kBits = 4;
  Vector table;
  Vector flip_bit = Q6_Vb_vsplat_R(16);

  explicit TrellisCodes(const Strip& strip) : table(load(*strip.table)) {}
};

[[gnu::always_inline]] inline StepWeights unpack(const TrellisCodes& codes, RunWords words, int step) {
  const Vector mixed = Q6_V_vxor_VV(Q6_V_vxor_VV(words[step], words[step - kVectors]), words[step - 4 * kVectors]);
  const Vector flips = words[step - 2 * kVectors];
  const Vector changes = Q6_V_vand_VV(Q6_V_vxor_VV(Q6_Vb_vadd_VbVb(flips, flips), mixed), codes.flip_bit);
  const Vector high = Q6_V_vor_VV(shift_bytes(mixed, 4), Q6_V_vand_VV(shift_bytes(flips, 3), codes.flip_bit));
  return {look_up(codes.table, Q6_V_vxor_VV(mixed, changes)), look_up(codes.table, high)};
}

/// Keeps clang from loading a whole run at once, for which a block of four tokens leaves too few registers.
[[gnu::always_inline]] inline void hold_back_loads(StepWeights& next) {
  asm volatile("" : "+v"(next.first_four), "+v"(next.last_four) : : "memory");
}

enum class Fold { run, row };

/// The sums of 128 rows by a few tokens, which stay in registers.
template <Fold kFold, int kTokens>
class Block {
 public:
  [[gnu::always_inline]] void start(const InputRun* input) {
#pragma unroll
    for (int token = 0; token < kTokens; ++token) {
      for (auto& sums : sums_) sums[token] = Q6_V_vsplat_R(input[token].start);
    }
  }

  /// Unpacks a step ahead. Where the run is a fold, each sum is stored as soon as it is whole.
  template <class Codes>
  [[gnu::always_inline]] void add_run(const Codes& codes, RunWords words, const InputRun* input, Window<Vector> out) {
    StepWeights next = unpack(codes, words, 0);
    uint64_t octets[kTokens];
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const int vector = step % kVectors;
      const StepWeights weights = next;
      if (step + 1 < kSteps) next = unpack(codes, words, step + 1);
      if (vector == 0) load_octets(input, step / kVectors, octets);
      add(weights.first_four, octets, 0, sums_[vector]);
      add(weights.last_four, octets, 32, sums_[vector]);
      if (kFold == Fold::run && step >= kSteps - kVectors) store(vector, out);
      if (kTokens == 4 && step == kSteps / 2) hold_back_loads(next);
    }
  }

  [[gnu::always_inline]] void store(int vector, Window<Vector> out) const {
#pragma unroll
    for (int token = 0; token < kTokens; ++token) out[token * kVectors + vector] = sums_[vector][token];
  }

 private:
  [[gnu::always_inline]] static void load_octets(const InputRun* input, int octet, uint64_t* octets) {
#pragma unroll
    for (int token = 0; token < kTokens; ++token) octets[token] = input[token].octets[octet];
  }

  [[gnu::always_inline]] static void add(Vector weights, const uint64_t* octets, int shift, Vector* sums) {
#pragma unroll
    for (int token = 0; token < kTokens; ++token) {
      sums[token] = Q6_Vw_vrmpyacc_VwVubRb(sums[token], weights, static_cast<int32_t>(octets[token] >> shift));
    }
  }

  Vector sums_[kVectors][kTokens];
};

/// `input` and `sums` are those of the block's first token, among `tokens` in all.
template <class Codes, Fold kFold, int kTokens>
[[gnu::noinline]] void multiply_block(Strip strip, const InputRun* input, size_t tokens, int32_t* sums) {
  const Codes codes(strip);
  Window words(reinterpret_cast<const Vector*>(strip.codes));
  Window previous(reinterpret_cast<const Vector*>(kZeroRun));
  Window out(reinterpret_cast<Vector*>(sums));
  Block<kFold, kTokens> block;
  if (kFold == Fold::row) block.start(input);
  for (size_t run = 0; run < strip.runs; ++run, input += tokens) {
    if (kFold == Fold::run) block.start(input);
    block.add_run(codes, {words, previous}, input, out);
    previous = words;
    words.advance(Codes::kBits * kVectors);
    if (kFold == Fold::run) {
      out.advance(tokens * kVectors);
      if (((run + 1) & (strip.runs_per_tile - 1)) == 0) words.advance(strip.gap_bytes / sizeof(Vector));
    }
  }
  if (kFold == Fold::row) {
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) block.store(vector, out);
  }
}

/// The tokens from `done` on, in blocks of four while they last, and then of two and of one.
template <class Codes, Fold kFold, int kTokens = 4>
void multiply(const Strip& strip, const InputRun* input, size_t tokens, int32_t* sums, size_t done = 0) {
  for (; done + kTokens <= tokens; done += kTokens) {
    multiply_block<Codes, kFold, kTokens>(strip, input + done, tokens, sums + done * kRows);
  }
  if constexpr (kTokens > 1) multiply<Codes, kFold, kTokens / 2>(strip, input, tokens, sums, done);
}

}  // namespace

void four_bits_by_run(const Strip& strip, const InputRun* input, size_t tokens, int32_t* sums) {
  multiply<FourBits, Fold::run>(strip, input, tokens, sums);
}

void four_bits_by_row(const Strip& strip, const InputRun* input, size_t tokens, int32_t* sums) {
  multiply<FourBits, Fold::row>(strip, input, tokens, sums);
}

void table_by_run(const Strip& strip, const InputRun* input, size_t tokens, int32_t* sums) {
  multiply<TableCodes, Fold::run>(strip, input, tokens, sums);
}

void two_bits_by_run(const Strip& strip, const InputRun* input, size_t tokens, int32_t* sums) {
  multiply<TwoBits, Fold::run>(strip, input, tokens, sums);
}

void two_bits_by_row(const Strip& strip, const InputRun* input, size_t tokens, int32_t* sums) {
  multiply<TwoBits, Fold::row>(strip, input, tokens, sums);
}

void trellis_by_row(const Strip& strip, const InputRun* input, size_t tokens, int32_t* sums) {
  multiply<TrellisCodes, Fold::row>(strip, input, tokens, sums);
}

}  // namespace lowbit::hvx

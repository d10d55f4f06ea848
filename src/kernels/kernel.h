#pragma once

#include <cstddef>
#include <cstdint>

#include "layout/layout.h"

/// The records of the kernel table. A kernel computes a range of outputs and never allocates, starts threads or throws.
/// docs/internals/kernel-terms.md defines the terms (fold, strip, panel, ...), and docs/internals/arithmetic.md defines
/// every result bit for bit. Files built with an instruction set's flags include this header, so it holds plain data
/// and no functions.
namespace lowbit {

// ---- Matrix products ----

enum class Activations : uint8_t {
  f32,
  grouped,  ///< int8 with one scale per fold, as in Q8_0 or Q8_K.
  int8,     ///< int8 with one scale per token.
  int4,
  lowered,  ///< Already quantized to integers within ±127; InputBlock::scales has their scales.
};

/// The fewest consecutive inputs that have a scale of their own, in weights or in activations.
inline constexpr size_t kFinestFold = 16;

/// The activations of a block of tokens, to be quantized for an integer kernel. `x` is [tokens, inputs].
struct InputBlock {
  const float* x;
  size_t x_stride;
  size_t tokens;
  size_t inputs;
  Activations activations;
  const float* scales = nullptr;  ///< [tokens, inputs / kFinestFold], for Activations::lowered only.
  size_t scales_stride = 0;
};

/// A token count that every kernel's `block_tokens` divides.
inline constexpr size_t kTokensInWholeBlocks = 96;

/// The layout of a kernel's quantized activations. Tokens are prepared in independent blocks of `block_tokens`. The
/// last block may have fewer tokens, but takes as many bytes as a full one.
struct ActivationLayout {
  size_t block_tokens;
  /// The number of consecutive inputs that must share a scale; 0 for one scale per token.
  size_t fold;
  /// A prepared token takes token_bytes + tile_bytes * (the number of tiles in a strip).
  size_t token_bytes;
  size_t tile_bytes;
  /// Quantizes one block into `prepared`. Null if the kernel reads the f32 activations directly.
  void (*prepare)(const InputBlock& block, std::byte* prepared);
};

/// The most inputs for which a row's int8 dot product is sure to fit 32 bits.
inline constexpr size_t kLongestWholeRow = size_t{1} << 17;

inline constexpr size_t kMatmulScratchBytes = size_t{64} * 1024;

/// Prefetch and cache-blocking parameters. The best values depend on the CPU, and none changes a result.
struct MemoryAccess {
  /// The number of far-apart strips that a decode kernel reads at once. At least 1.
  size_t streams = 4;
  /// How far ahead of its reads a decode kernel prefetches. 0 leaves prefetching to the hardware.
  size_t prefetch_bytes = 2048;
  /// The bytes of unpacked weights that a panel kernel keeps in L1, beside the activations that stream past.
  size_t panel_bytes = size_t{21} * 1024;
};

/// The arguments of a matmul: y[tokens, outputs] = x[tokens, inputs] * weights[outputs, inputs]^T. The first output is
/// the first row of a strip.
struct MatmulArgs {
  /// The first strip. If the encoding has an `unscaled`, this points past the row scales, which the caller applies.
  const std::byte* weights;
  size_t strip_bytes;
  size_t outputs;
  size_t inputs;
  size_t tokens;
  const float* x;
  size_t x_stride;
  Activations activations;
  const std::byte* prepared;
  float* y;
  size_t y_stride;
  std::byte* scratch;       ///< kMatmulScratchBytes, aligned to 64.
  float ternary_scale = 1;  ///< Multiplies the scale of each ternary row.
  MemoryAccess access{};
};

enum class KernelRole : uint8_t {
  usual,
  fine,         ///< Scales its sums every kFinestFold inputs, so its results differ from the usual kernels'.
  matrix_unit,  ///< Gives the usual results on a matrix unit that cores share, such as SME.
};

/// Which members of MemoryAccess a kernel reads.
enum class TunedParams : uint8_t {
  nothing,
  prefetch,
  streams,  ///< Both `streams` and `prefetch_bytes`.
  panel,
};

struct MatmulKernel {
  const char* name;
  Layout layout;
  ActivationLayout input;
  /// Every kernel accepts any number of tokens. From this count on, it is expected to beat the kernels of its role that
  /// have a lower `min_tokens`, and earlier table rows with an equal one. The autotuner starts from that guess.
  size_t min_tokens;
  void (*multiply)(const MatmulArgs& product);
  TunedParams tuned_params = TunedParams::panel;
  KernelRole role = KernelRole::usual;
  const char* isa = "";  ///< The instruction set that added this kernel; Isa fills it in.
};

/// The number of outputs needed to keep a matrix unit fully used.
inline constexpr size_t kMatrixUnitOutputs = 32;

// ---- Attention ----

/// The KV cache is split into chunks. Chunk c holds positions [64 c, 64 c + 64), and a position's index within its
/// chunk is its slot.
inline constexpr size_t kChunk = 64;
/// Queries, outputs and cached heads are padded with zeros to a multiple of this, the block of a quantized cache.
inline constexpr size_t kHeadBlock = 32;
/// Per-query arrays are padded to a multiple of this, the lane count of the widest vector.
inline constexpr size_t kMostLanes = 16;
/// The score of a masked slot, in place of -infinity. It is finite so that the difference of two is not NaN.
inline constexpr float kNoScore = -0x1p126F;

/// The state of an online softmax, as in flash attention. `maxima` and `sums` are [queries], and `outputs` is not yet
/// divided by `sums`.
struct SoftmaxState {
  float* maxima;
  float* sums;
  float* outputs;  ///< [query][padded head]
};

/// The slots [begin, end) that a query may see.
struct VisibleSlots {
  uint8_t begin;
  uint8_t end;
};

/// The arguments of attention for the queries that share one KV head, against one chunk of that head.
struct ChunkAttention {
  const float* queries;  ///< [query][padded head], already scaled.
  const VisibleSlots* visible;
  size_t query_count;
  size_t padded_head;
  float* scores;       ///< [query][kChunk]. `exponentiate` turns them into softmax weights in place.
  std::byte* scratch;  ///< kCacheScratchBytes * ceil(padded_head / kLargestGroup), aligned to 64.
  SoftmaxState result;
};

inline constexpr size_t kCacheScratchBytes = kChunk * kLargestGroup * sizeof(float);

/// A chunk of one head's keys, or of its values.
struct CachedChunk {
  const std::byte* bytes;
  size_t size;
  bool has_row_scales;
  const std::byte* next;  ///< The chunk that will be read next; used only for prefetching.
  size_t streams = 1;     ///< See MemoryAccess::streams.
};

/// Attention over a chunk has three steps: `score` (Q K^T), RowKernels::exponentiate (P), and `weigh` (P V).
using ChunkKernel = void (*)(const ChunkAttention& chunk, const CachedChunk& cached);

/// The kernels of a KV cache format that has its own layout. A chunk takes `block_bytes` per kHeadBlock dimensions of
/// the padded head.
struct CacheKernels {
  using Store = void (*)(const float* x, size_t head_size, size_t slot, std::byte* chunk);

  const char* format;
  size_t block_bytes;
  Store store_key;
  Store store_value;
  ChunkKernel score;
  ChunkKernel weigh;
};

/// In any other KV cache format a chunk is a packed matrix [slots, head size], so a MatmulKernel scores its keys.
struct PackedCacheKernels {
  Layout layout;
  ChunkKernel weigh;
};

// ---- Rows ----

/// `clamped_swiglu` is gpt-oss's, and changes the up projection too: (clamp(u, ±7) + 1) g sigmoid(1.702 g), with g ≤ 7.
/// The values enter the fingerprints of saved states, so a new one goes last.
enum class Gate : uint8_t { silu, gelu_tanh, squared_relu, sigmoid, clamped_swiglu, gelu };
inline constexpr int kGateCount = static_cast<int>(Gate::gelu) + 1;

/// A recurrence's state is stored in strips of this many columns, so that a strip stays in L1 over many tokens.
inline constexpr size_t kStateStripColumns = 32;

/// Consecutive tokens of one sequence, for one head of a linear recurrence with the state S, [key size, value size]:
///
///     u = rate (v - decay Sᵀk), or rate v without the correction
///     output = decay Sᵀq + (q·k) u
///     S = decay S + k uᵀ
///
/// Each sum over the rows of S is one chain of fused multiply-adds, in ascending order.
struct RecurrenceRun {
  float* state;  ///< [strips, key_size, kStateStripColumns]
  size_t key_size;
  size_t value_size;
  size_t tokens;
  /// These four have a row for each token, `stride` floats apart. The outputs may be the values.
  const float* queries;
  const float* keys;
  const float* values;
  float* outputs;
  size_t stride;
  const float* decays;  ///< [tokens]
  const float* rates;   ///< [tokens]
  bool corrects;        ///< The delta rule. Without it, this is Mamba-2's scan.
};

/// Kernels on single rows of floats. An output may be the same array as an input.
struct RowKernels {
  void (*rms_norm)(const float* x, const float* weights, size_t count, float epsilon, float* y);
  /// y = x - mean(x). An RMS norm of that is a LayerNorm.
  void (*center)(const float* x, size_t count, float* y);
  /// y[i] += x[i]
  void (*add)(const float* x, size_t count, float* y);
  /// y[i] *= x[i]
  void (*multiply)(const float* x, size_t count, float* y);
  /// y[i] += a[i] * b[i], rounded once
  void (*add_products)(const float* a, const float* b, size_t count, float* y);
  float (*dot)(const float* a, const float* b, size_t count);
  void (*scale)(const float* x, float factor, size_t count, float* y);
  /// x[i] = gate(x[i])
  void (*activate)(Gate gate, size_t count, float* x);
  /// gates[i] = gate(gates[i]) * ups[i]
  void (*gate)(Gate gate, const float* ups, size_t count, float* gates);
  /// RoPE: rotates each pair (x[i], x[i + pairs]) by the angle of cos[i] and sin[i].
  void (*rotate)(const float* cos, const float* sin, size_t pairs, float* x);
  /// Replaces each score by exp(score - max), and writes each query's max and sum to `chunk.result`.
  void (*exponentiate)(const ChunkAttention& chunk);
  /// Merges the softmax state of a later chunk into the running `total`.
  void (*merge)(const SoftmaxState& chunk, size_t query_count, size_t padded_head, const SoftmaxState& total);
  void (*recur)(const RecurrenceRun& run);
  /// Turns the `count` tiles of a strip with a codebook or a trellis into a strip of `encoding.expands_to`.
  void (*expand)(const Encoding& encoding, const std::byte* tiles, size_t count, std::byte* expanded);
};

// ---- Peak bandwidth and throughput ----

/// Repeats one multiply-add instruction in registers, and returns how many products that made.
using MultiplyProbe = size_t (*)(size_t rounds);

/// Microbenchmarks of the hardware's peak memory bandwidth and multiply-add rates.
struct Probes {
  /// Reads the bytes as `access.streams` equal streams. Returns their sum, so that the reads cannot be optimized away.
  uint32_t (*read)(const std::byte* bytes, size_t count, const MemoryAccess& access);
  MultiplyProbe integers;
  MultiplyProbe floats;
};

// ---- The table ----

template <class Row>
struct Table {
  const Row* rows;
  size_t count;
};

/// The kernels that an ISA extension replaces or adds, relative to the instruction set that it extends.
struct KernelAdditions {
  Table<MatmulKernel> matmuls;
  /// Set if the extension multiplies integers with another instruction.
  MultiplyProbe integer_probe = nullptr;
  /// If set, replaces CacheKernels::weigh of the q8_0 cache.
  ChunkKernel weigh_integer_values = nullptr;
  /// Whether the replaced kernels may be faster on some CPUs, and so remain candidates for the autotuner.
  bool has_rivals = false;
};

/// All that one instruction set provides.
struct KernelSet {
  Table<MatmulKernel> matmuls;
  Table<CacheKernels> caches;
  Table<PackedCacheKernels> packed_caches;
  RowKernels rows;
  Probes probes{};
};

}  // namespace lowbit

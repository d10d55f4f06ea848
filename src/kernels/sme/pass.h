#pragma once

#include "kernels/generic/activations.h"
#include "kernels/generic/whole_rows.h"

/// The NEON parts of the SME kernels, which run before and after streaming mode.
namespace lowbit {
namespace {

/// A block of n tokens is stored a run at a time: codes[quad][token][4], and then scales[token].
constexpr size_t kBlockTokens = 32;
constexpr int kQuadsInRun = kRun / kQuad;
constexpr size_t kRunBytesPerToken = kRun + sizeof(float);

/// The encodings that SME supports: those with one scale per run or per row. With finer scales, reading the sums out of
/// ZA would dominate.
template <const Encoding& kEncoding>
constexpr bool kFitsTiles = kEncoding.element == Element::integer && kEncoding.sub_group == 0 &&
                            !kEncoding.has_offset && scale_span(kEncoding) >= kRun;

template <size_t kGroup>
void quantize_runs(const InputBlock& block, std::byte* prepared) {
  const size_t stride = block.tokens * kQuad;
  for_folds<kRun, kGroup>(block, [&](size_t token, size_t run, const float* x, Scaling scaling) LOWBIT_LAMBDA {
    std::byte* to = prepared + run * (kQuadsInRun + 1) * stride + token * kQuad;
    LOWBIT_UNROLL for (int quad = 0; quad < kQuadsInRun; ++quad) {
      quantize_span<kQuad>(x + quad * kQuad, scaling.to_code, reinterpret_cast<int8_t*>(to + quad * stride));
    }
    store(to + kQuadsInRun * stride, scaling.scale);
  });
}

template <const Encoding& kEncoding>
constexpr ActivationLayout kRunInput{.block_tokens = kBlockTokens,
                                     .fold = kFoldOf<kEncoding>,
                                     .token_bytes = 0,
                                     .tile_bytes = kEncoding.group / kRun * kRunBytesPerToken,
                                     .prepare = quantize_runs<kEncoding.group>};

template <const Encoding& kEncoding>
constexpr MatmulKernel matrix_unit_row(const char* name, size_t min_tokens, void (*multiply)(const MatmulArgs&)) {
  return {name,     kLayoutOf<kEncoding>, kRunInput<kTilesOf<kEncoding>>, min_tokens,
          multiply, TunedParams::nothing, KernelRole::matrix_unit};
}

/// The work of one entry into streaming mode: a range of runs and of outputs, for every token.
struct Pass {
  const std::byte* prepared;
  size_t token_bytes;
  int64_t tokens;
  size_t first_run;
  size_t runs;
  int64_t outputs;
  float* y;
  size_t y_stride;
};

template <const Encoding& kEncoding>
LOWBIT_INLINE Pass whole_product(const MatmulArgs& product) {
  const size_t runs = parts_of(product.inputs, kEncoding.group) * (kEncoding.group / kRun);
  return {.prepared = product.prepared,
          .token_bytes = runs * kRunBytesPerToken,
          .tokens = static_cast<int64_t>(product.tokens),
          .first_run = 0,
          .runs = runs,
          .outputs = static_cast<int64_t>(product.outputs),
          .y = product.y,
          .y_stride = product.y_stride};
}

template <const Encoding& kEncoding>
LOWBIT_INLINE void finish_product(const MatmulArgs& product) {
  const size_t token_bytes = whole_product<kEncoding>(product).token_bytes;
  finish_whole_rows<kEncoding>(product, [&](size_t token) {
    const size_t first = token / kBlockTokens * kBlockTokens;
    const size_t size = smaller(kBlockTokens, product.tokens - first);
    return load<float>(product.prepared + first * token_bytes + size * kRun + (token - first) * sizeof(float));
  });
}

}  // namespace
}  // namespace lowbit

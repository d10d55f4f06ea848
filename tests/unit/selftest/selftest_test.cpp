#include "lab/selftest/selftest.h"

#include <algorithm>
#include <bit>

#include <gtest/gtest.h>

#include "lab/selftest/tiny_model.h"

namespace lowbit {
namespace {

const Isa& portable() {
  return isa_named("portable");
}

/// An instruction set with no more kernels than a test gives it.
struct MadeUpKernels {
  std::vector<MatmulKernel> matmuls{};
  std::vector<CacheKernels> caches{};
  std::vector<PackedCacheKernels> packed_caches{};
  RowKernels rows = portable().rows();
  KernelSet set{};

  Isa isa(const char* name) {
    set = {.matmuls = {matmuls.data(), matmuls.size()},
           .caches = {caches.data(), caches.size()},
           .packed_caches = {packed_caches.data(), packed_caches.size()},
           .rows = rows};
    return {name, true, set};
  }
};

using KernelChecks = std::vector<Check> (*)(IsaList, ThreadPool&);

/// Of the one kernel that is not portable's own, with its name before it.
std::string fault_in(MadeUpKernels kernels, KernelChecks check_kernels) {
  const Isa isa = kernels.isa("made-up");
  const std::vector<const Isa*> isas = {&isa};
  ThreadPool pool(1);
  const std::vector<Check> checks = check_kernels(isas, pool);
  EXPECT_EQ(checks.size(), 1U);
  return checks.empty() || checks[0].passed() ? "" : checks[0].subject + ": " + checks[0].fault;
}

testing::AssertionResult has(const std::string& text, std::string_view part) {
  return testing::AssertionResult(text.find(part) != std::string::npos) << "in \"" << text << '"';
}

void flip_last_bit(float& value) {
  value = std::bit_cast<float>(std::bit_cast<uint32_t>(value) ^ 1);
}

const MatmulKernel& portable_matmul() {
  static const MatmulKernel kKernel = *std::ranges::find(portable().matmuls(), &encodings::kInt4,
                                                         [](const MatmulKernel& row) { return row.layout.encoding; });
  return kKernel;
}

template <void (*kAfter)(const MatmulArgs&)>
MadeUpKernels with_matmul() {
  MatmulKernel kernel = portable_matmul();
  kernel.name = "odd";
  kernel.multiply = [](const MatmulArgs& product) {
    portable_matmul().multiply(product);
    kAfter(product);
  };
  return {.matmuls = {kernel}};
}

void do_nothing(const MatmulArgs& /*product*/) {}

void spoil_token_after_a_block(const MatmulArgs& product) {
  if (product.tokens <= portable_matmul().input.block_tokens) return;
  flip_last_bit(product.y[(product.tokens - 1) * product.y_stride + product.outputs - 1]);
}

void spoil_lowered(const MatmulArgs& product) {
  if (product.activations == Activations::lowered) flip_last_bit(product.y[0]);
}

void write_past_the_outputs(const MatmulArgs& product) {
  product.y[product.outputs] = 0;
}

void write_past_the_tokens(const MatmulArgs& product) {
  product.y[product.tokens * product.y_stride] = 0;
}

TEST(KernelChecks, PassAMatmulThatIsRight) {
  EXPECT_EQ(fault_in(with_matmul<do_nothing>(), check_matmuls), "");
}

TEST(KernelChecks, NameTheKernelLayoutAndShapeOfOneWrongBit) {
  const size_t block = portable_matmul().input.block_tokens;
  EXPECT_TRUE(has(fault_in(with_matmul<spoil_token_after_a_block>(), check_matmuls),
                  "odd on i4/32 in 8x32 tiles: 19x64 weights by " + std::to_string(block + 1) + " tokens"));
  EXPECT_TRUE(has(fault_in(with_matmul<spoil_lowered>(), check_matmuls), "(lowered activations): result [0][0]"));
}

TEST(KernelChecks, CatchAWriteBesideTheResults) {
  EXPECT_TRUE(has(fault_in(with_matmul<write_past_the_outputs>(), check_matmuls), "result [0][19] is 0"));
  EXPECT_TRUE(has(fault_in(with_matmul<write_past_the_tokens>(), check_matmuls), "result [1][0] is 0"));
}

TEST(KernelChecks, FailAMatmulThatHasNoTwin) {
  MadeUpKernels kernels = with_matmul<do_nothing>();
  kernels.matmuls[0].input.fold = 8;
  EXPECT_TRUE(has(fault_in(kernels, check_matmuls), "no portable kernel"));
}

TEST(KernelChecks, RunSharedCodeOnce) {
  MadeUpKernels kernels = with_matmul<do_nothing>();
  kernels.matmuls.push_back(portable_matmul());
  MadeUpKernels inherited = kernels;
  const Isa first = kernels.isa("first");
  const Isa second = inherited.isa("second");
  const std::vector<const Isa*> isas = {&first, &second};
  ThreadPool pool(1);
  const std::vector<Check> checks = check_matmuls(isas, pool);
  ASSERT_EQ(checks.size(), 1U);
  EXPECT_EQ(checks[0].isa, "first");
  EXPECT_TRUE(check_rows(isas, pool).empty());
}

TEST(KernelChecks, CatchWrongCacheKernels) {
  CacheKernels keys = portable().caches()[1];
  keys.store_key = keys.store_value;
  EXPECT_TRUE(has(fault_in({.caches = {keys}}, check_caches), "cache of f16: keys of 40 for 1 queries"));

  CacheKernels values = portable().caches()[1];
  values.weigh = [](const ChunkAttention& chunk, const CachedChunk& cached) {
    portable().caches()[1].weigh(chunk, cached);
    if (chunk.query_count == 3) flip_last_bit(chunk.result.outputs[0]);
  };
  EXPECT_TRUE(has(fault_in({.caches = {values}}, check_caches), "cache of f16: values of 40 for 3 queries"));

  PackedCacheKernels packed = portable().packed_caches()[0];
  packed.weigh = [](const ChunkAttention& chunk, const CachedChunk& cached) {
    portable().packed_caches()[0].weigh(chunk, cached);
    flip_last_bit(chunk.result.outputs[chunk.padded_head - 1]);
  };
  EXPECT_TRUE(has(fault_in({.packed_caches = {packed}}, check_packed_caches), to_string(packed.layout) + ": values"));
}

TEST(KernelChecks, CatchWrongRowKernels) {
  MadeUpKernels norm;
  norm.rows.rms_norm = [](const float* x, const float* weights, size_t count, float /*epsilon*/, float* y) {
    portable().rows().rms_norm(x, weights, count, 0, y);
  };
  EXPECT_TRUE(has(fault_in(norm, check_rows), "rms_norm: a count of"));

  MadeUpKernels merge;
  merge.rows.merge = [](const SoftmaxState& chunk, size_t queries, size_t head, const SoftmaxState& total) {
    portable().rows().merge(chunk, std::min<size_t>(queries, 16), head, total);
  };
  EXPECT_TRUE(has(fault_in(merge, check_rows), "merge: a count of 19"));
}

TEST(SelfTest, CountsAWrongKernelAndAWrongHash) {
  // The model goes by the name, and so runs on the true portable kernels.
  MadeUpKernels kernels = with_matmul<spoil_lowered>();
  kernels.matmuls.push_back(with_matmul<do_nothing>().matmuls[0]);
  const Isa isa = kernels.isa("portable");
  const std::vector<const Isa*> isas = {&isa};
  ThreadPool pool(2);

  const SelfTestResult result = run_selftest(isas, "0123456789abcdef", pool);
  const std::vector<std::string> failures = result.failures();
  EXPECT_EQ(result.passed(), 1U);
  ASSERT_EQ(failures.size(), 2U);
  EXPECT_TRUE(has(failures[0], "portable odd on i4/32"));
  EXPECT_TRUE(has(failures[1], std::string(TinyModel::kKnownHash) + ", not 0123456789abcdef"));
  EXPECT_EQ(result.skipped.size(), built_isas().size() - 1);
}

}  // namespace
}  // namespace lowbit

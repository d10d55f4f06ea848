#include "ops/state/state_store.h"

#include <gmock/gmock.h>

#include "ops/hadamard.h"
#include "support/errors.h"

namespace lowbit {
namespace {

constexpr size_t kPageBytes = 2 * 2 * 32 * kChunk * 2;

KvCache make_cache(std::vector<size_t> windows, std::string_view kv = "f16", size_t head_size = 32) {
  return {{.heads = 2, .head_size = head_size, .windows = std::move(windows)}, isa_named(""), CacheFormats::named(kv)};
}

TEST(KvCache, GrowsWithItsTokensAndReusesWhatIsRewound) {
  KvCache cache = make_cache({0, 0, 0});
  EXPECT_EQ(cache.bytes(), 0U);
  cache.extend(0, 65);
  EXPECT_EQ(cache.bytes(), 3 * 2 * kPageBytes);
  EXPECT_EQ(cache.rewind(0, 64), 64U);
  cache.extend(9, 1);
  EXPECT_EQ(cache.bytes(), 3 * 2 * kPageBytes);
  EXPECT_EQ(cache.rewind(9, 50), 1U);
}

TEST(KvCache, AWindowBoundsItsLayer) {
  KvCache cache = make_cache({128});
  for (int token = 0; token < 5000; ++token) cache.extend(0, 1);
  EXPECT_EQ(cache.bytes(), 4 * kPageBytes);
  EXPECT_EQ(cache.rewind(0, 4984), 4984U);
  EXPECT_EQ(cache.rewind(0, 4000), 0U);
  cache.extend(0, 4 * kChunk);
  EXPECT_EQ(cache.bytes(), 4 * kPageBytes);
}

TEST(KvCache, StoresEachFormatAtItsTrueSize) {
  const std::pair<const char*, double> bits[] = {{"hif4", 4.5}, {"mxfp4", 4.25}, {"nvfp4", 4.5},  {"int4", 4.5},
                                                 {"q4_0", 4.5}, {"hif8", 8},     {"mxfp8", 8.25}, {"q8_0,hif4", 6.5}};
  for (const auto& [kv, per_value] : bits) {
    KvCache cache = make_cache({0}, kv, 64);
    cache.extend(0, kChunk);
    EXPECT_EQ(cache.bytes(), 2 * 2 * 64 * kChunk * per_value / 8) << kv;
  }
}

TEST(KvCache, NamesAFormatThatCannotServe) {
  EXPECT_THAT(error_of([] { make_cache({0}, "q3"); }),
              testing::StartsWith("the KV cache cannot be stored as 'q3'; choose one of f32, f16, q8_0, q4_0"));
  EXPECT_THAT(error_of([] { make_cache({0}, "f16,q4_k"); }), testing::HasSubstr("'q4_k'"));
  EXPECT_THAT(error_of([] { make_cache({0}, "nvfp4-calibrated"); }), testing::HasSubstr("--calibration"));
}

TEST(Hadamard, IsSylvestersMatrixOnBlocksThatDivideTheHead) {
  std::vector<float> values = {1, 2, 3, 4, 0, 0, 0, 2, 8, 0, 0, 0};
  hadamard_rotate(values);
  EXPECT_EQ(values, (std::vector<float>{5, -1, -2, 0, 1, -1, -1, 1, 4, 4, 4, 4}));
}

}  // namespace
}  // namespace lowbit

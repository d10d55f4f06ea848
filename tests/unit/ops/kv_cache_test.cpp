#include "ops/kv_cache.h"

#include <gtest/gtest.h>

#include "support/errors.h"

namespace lowbit {
namespace {

constexpr size_t kPageBytes = 2 * 2 * 32 * kChunk * 2;

KvCache make_cache(std::vector<size_t> windows) {
  return {{.heads = 2, .head_size = 32, .windows = std::move(windows)}, isa_named(""), "f16"};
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

TEST(KvCache, NamesAnUnknownFormat) {
  EXPECT_EQ(error_of([] { KvCache({1, 32, {0}}, isa_named(""), "q3"); }),
            "the KV cache cannot be stored as 'q3'; choose one of f32, f16, q8_0");
}

}  // namespace
}  // namespace lowbit

#include "ops/state/state_store.h"

#include <gmock/gmock.h>

#include "support/errors.h"

namespace lowbit {
namespace {

constexpr size_t kPageBytes = 2 * 2 * 32 * kChunk * 2;

StateStore make_cache(const std::vector<size_t>& windows, std::string_view kv = "f16", size_t head_size = 32) {
  StateShape shape;
  for (const size_t window : windows) shape.caches.push_back({2, head_size, window});
  return {shape, isa_named(""), CacheFormats::named(kv)};
}

TEST(StateStore, GrowsWithItsTokensAndReusesWhatIsRewound) {
  StateStore cache = make_cache({0, 0, 0});
  EXPECT_EQ(cache.bytes(), 0U);
  cache.extend(0, 65);
  EXPECT_EQ(cache.bytes(), 3 * 2 * kPageBytes);
  EXPECT_EQ(cache.rewind(0, 64), 64U);
  cache.extend(9, 1);
  EXPECT_EQ(cache.bytes(), 3 * 2 * kPageBytes);
  EXPECT_EQ(cache.rewind(9, 50), 1U);
}

TEST(StateStore, AWindowBoundsItsLayer) {
  StateStore cache = make_cache({128});
  for (int token = 0; token < 5000; ++token) cache.extend(0, 1);
  EXPECT_EQ(cache.bytes(), 4 * kPageBytes);
  EXPECT_EQ(cache.rewind(0, 4984), 4984U);
  EXPECT_EQ(cache.rewind(0, 4000), 0U);
  cache.extend(0, 4 * kChunk);
  EXPECT_EQ(cache.bytes(), 4 * kPageBytes);
}

TEST(StateStore, ASnapshotKeepsItsWindowAndNoMore) {
  StateStore cache = make_cache({128});
  for (size_t step = 1; step <= 50; ++step) {
    cache.extend(0, 100);
    if (step == 10) cache.snapshot(0);
  }
  EXPECT_LE(cache.bytes_held(), 10 * kPageBytes);
  EXPECT_EQ(cache.rewindable(0, 3000), 1000U);
  EXPECT_EQ(cache.rewindable(0, 901), 901U);
  EXPECT_EQ(cache.rewindable(0, 700), 0U);
  cache.fork(0, 1);
  cache.drop_snapshots(0);
  EXPECT_EQ(cache.rewind(0, 3000), 0U);
  EXPECT_EQ(cache.rewind(1, 3000), 1000U);
}

TEST(StateStore, ASlotIsCopiedWhenWrittenAndRewindsToItsSnapshots) {
  StateStore store({.caches = {{2, 32}}, .slots = {100}}, isa_named(""), CacheFormats::named("f16"));
  // The slot sums its sequence's tokens.
  const auto add_token = [&](size_t sequence, float token) {
    store.extend(sequence, 1);
    return store.slot(0, {sequence, store.length(sequence) - 1}).state[99] += token;
  };
  EXPECT_EQ(add_token(0, 1), 1);
  store.snapshot(0);
  EXPECT_EQ(add_token(0, 2), 3);
  const size_t held = store.bytes_held();
  store.fork(0, 1);
  EXPECT_EQ(store.bytes_held(), held);
  EXPECT_EQ(add_token(1, 10), 13);
  EXPECT_EQ(add_token(0, 4), 7);
  EXPECT_EQ(store.rewind(0, 2), 1U);
  EXPECT_EQ(add_token(0, 5), 6);

  std::vector<std::byte> saved;
  store.save(1, [&](std::span<const std::byte> bytes) { saved.insert(saved.end(), bytes.begin(), bytes.end()); });
  store.restore(2, 3, saved);
  EXPECT_EQ(add_token(2, 100), 113);
  EXPECT_EQ(store.rewind(2, 3), 0U);
  EXPECT_EQ(add_token(2, 8), 8);
}

TEST(StateStore, StoresEachFormatAtItsTrueSize) {
  const std::pair<const char*, double> bits[] = {{"hif4", 4.5}, {"mxfp4", 4.25}, {"nvfp4", 4.5},  {"int4", 4.5},
                                                 {"q4_0", 4.5}, {"hif8", 8},     {"mxfp8", 8.25}, {"q8_0,hif4", 6.5}};
  for (const auto& [kv, per_value] : bits) {
    StateStore cache = make_cache({0}, kv, 64);
    cache.extend(0, kChunk);
    EXPECT_EQ(cache.bytes(), 2 * 2 * 64 * kChunk * per_value / 8) << kv;
  }
}

TEST(StateStore, NamesAFormatThatCannotServe) {
  EXPECT_THAT(error_of([] { make_cache({0}, "q3"); }),
              testing::StartsWith("the KV cache cannot be stored as 'q3'; choose one of f32, f16, q8_0, q4_0"));
  EXPECT_THAT(error_of([] { make_cache({0}, "f16,q4_k"); }), testing::HasSubstr("'q4_k'"));
  EXPECT_THAT(error_of([] { make_cache({0}, "nvfp4-calibrated"); }), testing::HasSubstr("--calibration"));
}

}  // namespace
}  // namespace lowbit

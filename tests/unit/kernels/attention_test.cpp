#include <cmath>
#include <functional>

#include "lab/selftest/random_weights.h"
#include "unit/kernels/each_isa.h"

namespace lowbit {
namespace {

constexpr size_t kChunks = 3;

/// Each query sees the positions [begin, end).
struct Case {
  size_t head_size;
  std::vector<std::pair<size_t, size_t>> ranges;
  std::mt19937 random{3};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  size_t positions = kChunks * kChunk - 5;
  std::vector<float> queries = random_floats(ranges.size() * head_size, random);
  std::vector<float> keys = random_floats(positions * head_size, random);
  std::vector<float> values = random_floats(positions * head_size, random);
};

struct SoftmaxMemory {
  std::vector<float> maxima, sums, outputs;

  SoftmaxMemory(size_t queries, size_t head)
      : maxima(round_up(queries, kMostLanes), kNoScore), sums(maxima.size()), outputs(queries * head) {}
  SoftmaxState view() { return {maxima.data(), sums.data(), outputs.data()}; }
};

/// Makes the chunk of some rows, each a key or a value.
using ChunkMaker = std::function<std::vector<std::byte>(const float* rows, size_t start, size_t count, bool is_keys)>;

std::vector<float> attend(const Isa& isa, ChunkKernel score, ChunkKernel weigh, const ChunkMaker& make_chunk,
                          const Case& test) {
  const size_t size = test.head_size;
  const size_t head = round_up(size, kHeadBlock);
  const size_t count = test.ranges.size();
  std::vector<float> queries(count * head);
  for (size_t q = 0; q < count; ++q) std::copy_n(&test.queries[q * size], size, &queries[q * head]);

  SoftmaxMemory result(count, head);
  SoftmaxMemory total(count, head);
  std::vector<float> scores(count * kChunk);
  const Buffer scratch(kCacheScratchBytes);
  for (size_t start = 0; start < test.positions; start += kChunk) {
    const size_t slots = std::min(kChunk, test.positions - start);
    const std::vector<std::byte> keys = make_chunk(&test.keys[start * size], start, slots, true);
    const std::vector<std::byte> values = make_chunk(&test.values[start * size], start, slots, false);
    const auto slot = [&](size_t at) { return static_cast<uint8_t>(std::clamp(at, start, start + kChunk) - start); };
    std::vector<VisibleSlots> visible(count);
    for (size_t q = 0; q < count; ++q) visible[q] = {slot(test.ranges[q].first), slot(test.ranges[q].second)};
    const ChunkAttention chunk{queries.data(), visible.data(), count,        head,
                               scores.data(),  scratch.data(), result.view()};
    score(chunk, {keys.data(), keys.size(), false, values.data(), 4});
    isa.rows().exponentiate(chunk);
    weigh(chunk, {values.data(), values.size(), false, keys.data()});
    isa.rows().merge(result.view(), count, head, total.view());
  }
  std::vector<float> outputs(count * size);
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = total.outputs[i / size * head + i % size] / total.sums[i / size];
  return outputs;
}

ChunkMaker chunks_of(const CacheKernels& cache, size_t size) {
  return [&cache, size](const float* rows, size_t /*start*/, size_t count, bool is_keys) {
    // Slots that were never stored hold NaNs, which must not reach a result.
    std::vector<std::byte> chunk(ceil_div(size, kHeadBlock) * cache.block_bytes, std::byte{0xFF});
    const CacheKernels::Store store = is_keys ? cache.store_key : cache.store_value;
    for (size_t slot = 0; slot < count; ++slot) store(rows + slot * size, size, slot, chunk.data());
    return chunk;
  };
}

std::vector<float> attend(const Isa& isa, size_t format, const Case& test) {
  const CacheKernels& cache = isa.caches()[format];
  return attend(isa, cache.score, cache.weigh, chunks_of(cache, test.head_size), test);
}

/// With keys in f32.
std::vector<float> attend_packed(const Isa& isa, size_t format, const RandomWeights& values, const Case& test) {
  const PackedCacheKernels& packed = isa.packed_caches()[format];
  const Buffer tiles = values.pack(packed.layout);
  const auto make_chunk = [&](const float* rows, size_t start, size_t count, bool is_keys) {
    if (is_keys) return chunks_of(isa.caches()[0], test.head_size)(rows, start, count, true);
    const std::byte* from = tiles.data() + packed.layout.bytes(start, test.head_size);
    return std::vector(from, from + packed.layout.bytes(kChunk, test.head_size));
  };
  return attend(isa, isa.caches()[0].score, packed.weigh, make_chunk, test);
}

std::vector<double> exact_attention(const Case& test, size_t query) {
  const size_t size = test.head_size;
  std::vector<double> output(size);
  double sum = 0;
  for (size_t at = test.ranges[query].first; at < test.ranges[query].second; ++at) {
    double score = 0;
    for (size_t i = 0; i < size; ++i) score += double{test.queries[query * size + i]} * test.keys[at * size + i];
    sum += std::exp(score);
    for (size_t i = 0; i < size; ++i) output[i] += std::exp(score) * test.values[at * size + i];
  }
  for (double& value : output) value /= sum;
  return output;
}

/// Twice the rounding of a value near 1, times the few terms' worth of error that a score gathers.
double tolerance(std::string_view format) {
  return format == "f32" ? 2e-6 : format == "f16" ? 2e-3 : 2e-2;
}

constexpr std::pair<size_t, size_t> kRanges[] = {{0, 187}, {0, 1},   {0, 64},    {3, 65},  {64, 128},
                                                 {63, 64}, {0, 130}, {130, 187}, {20, 150}};

class ChunkedAttention : public EachIsa {};
LOWBIT_ON_EACH_ISA(ChunkedAttention, isas_with_attention());

TEST_P(ChunkedAttention, IsRightAndHasThePortableBits) {
  for (size_t format = 0; format < GetParam().caches().size(); ++format) {
    const std::string_view name = GetParam().caches()[format].format;
    for (size_t count = 1; count <= std::size(kRanges); ++count) {
      const Case test{count % 2 == 0 ? size_t{64} : size_t{40}, {kRanges, kRanges + count}};
      const std::vector<float> actual = attend(GetParam(), format, test);
      EXPECT_TRUE(same_bits(actual, attend(isa_named("portable"), format, test))) << name << ", " << count;
      const std::vector<double> expected = exact_attention(test, count - 1);
      for (size_t i = 0; i < test.head_size; ++i) {
        ASSERT_NEAR(actual[(count - 1) * test.head_size + i], expected[i], tolerance(name)) << name << ", " << count;
      }
    }
  }
}

TEST_P(ChunkedAttention, PackedValuesAreRightAndHaveThePortableBits) {
  for (size_t format = 0; format < GetParam().packed_caches().size(); ++format) {
    const Encoding& encoding = *GetParam().packed_caches()[format].layout.encoding;
    // Between them, these take each size of block of queries, and chunks that are only partly in sight.
    for (const auto& [first, count] : {std::pair(8, 1), {6, 2}, {3, 3}, {0, 4}, {0, 9}}) {
      Case test{count == 3 ? size_t{160} : size_t{32}, {kRanges + first, kRanges + first + count}};
      const RandomWeights values(encoding, kChunks * kChunk, test.head_size, test.random);
      test.values = values.values;
      const std::vector<float> actual = attend_packed(GetParam(), format, values, test);
      EXPECT_TRUE(same_bits(actual, attend_packed(isa_named("portable"), format, values, test))) << encoding.name;
      const std::vector<double> expected = exact_attention(test, 0);
      const double largest = std::max(std::ranges::max(test.values), -std::ranges::min(test.values));
      for (size_t i = 0; i < test.head_size; ++i) {
        ASSERT_NEAR(actual[i], expected[i], tolerance("f32") * largest) << encoding.name << ", " << count;
      }
    }
  }
}

TEST_P(ChunkedAttention, AQueryDoesNotDependOnItsCompany) {
  for (size_t format = 0; format < GetParam().caches().size(); ++format) {
    Case test{32, {{70, 100}, {0, 187}, {5, 6}}};
    std::vector<float> together = attend(GetParam(), format, test);
    test.ranges.resize(1);
    together.resize(test.head_size);
    EXPECT_TRUE(same_bits(attend(GetParam(), format, test), together));
  }
}

TEST_P(ChunkedAttention, ManyQueriesGetTheBitsOfEachAlone) {
  for (size_t format = 0; format < GetParam().caches().size(); ++format) {
    std::vector<std::pair<size_t, size_t>> ranges(2 * kMostLanes + 3);
    for (size_t q = 0; q < ranges.size(); ++q) ranges[q] = {q, 150 + q};
    const Case all{96, ranges};
    const std::vector<float> together = attend(GetParam(), format, all);
    for (const size_t q : {size_t{0}, kMostLanes + 1, ranges.size() - 1}) {
      Case alone = all;
      alone.ranges = {ranges[q]};
      std::copy_n(&all.queries[q * all.head_size], all.head_size, alone.queries.begin());
      EXPECT_TRUE(
          same_bits(attend(GetParam(), format, alone), std::span(together).subspan(q * all.head_size, all.head_size)));
    }
  }
}

TEST_P(ChunkedAttention, Q8ValuesAreWeighedAsDefined) {
  const CacheKernels& cache = *std::ranges::find(GetParam().caches(), std::string_view("q8_0"), &CacheKernels::format);
  std::mt19937 random(4);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  // Each row has 127 for its largest code and a power of two for its scale, so storing it rounds nothing.
  const auto scale_of = [](size_t slot) { return std::ldexp(1.0F, -static_cast<int>(slot % 7)); };
  std::vector<int> codes(kChunk * kHeadBlock);
  std::vector<float> rows(codes.size());
  for (size_t i = 0; i < codes.size(); ++i) {
    codes[i] = i % kHeadBlock == 0 ? 127 : static_cast<int>(random() % 255) - 127;
    rows[i] = static_cast<float>(codes[i]) * scale_of(i / kHeadBlock);
  }
  const std::vector<std::byte> values = chunks_of(cache, kHeadBlock)(rows.data(), 0, kChunk, false);
  std::vector<float> weights = random_floats(kChunk, random);
  float largest = 0;
  for (size_t slot = 0; slot < kChunk; ++slot)
    largest = std::max(largest, (weights[slot] = std::abs(weights[slot])) * scale_of(slot));

  std::vector<float> expected(kHeadBlock);
  for (size_t d = 0; d < kHeadBlock; ++d) {
    int sum = 0;
    for (size_t slot = 0; slot < kChunk; ++slot) {
      const double exact_product = double{weights[slot] * scale_of(slot)} * (32512 / largest);
      sum += static_cast<int>(std::nearbyint(exact_product)) * codes[slot * kHeadBlock + d];
    }
    expected[d] = static_cast<float>(sum) * (largest / 32512);
  }
  SoftmaxMemory result(1, kHeadBlock);
  const VisibleSlots all{0, kChunk};
  cache.weigh({nullptr, &all, 1, kHeadBlock, weights.data(), nullptr, result.view()},
              {values.data(), values.size(), false, values.data()});
  EXPECT_TRUE(same_bits(result.outputs, expected));
}

TEST_P(ChunkedAttention, HugeValuesStayFinite) {
  for (size_t format = 0; format < GetParam().caches().size(); ++format) {
    Case test{32, {{0, 187}}};
    test.keys[40] = 1e9F;
    test.values[50] = -1e9F;
    for (const float value : attend(GetParam(), format, test)) ASSERT_TRUE(std::isfinite(value));
  }
}

}  // namespace
}  // namespace lowbit

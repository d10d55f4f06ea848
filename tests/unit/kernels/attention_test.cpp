#include <cmath>

#include "support/random_weights.h"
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
  Softmax view() { return {maxima.data(), sums.data(), outputs.data()}; }
};

std::vector<float> attend(const Isa& isa, size_t format, const Case& test) {
  const CacheKernels& cache = isa.caches()[format];
  const size_t size = test.head_size;
  const size_t head = round_up(size, kHeadBlock);
  const size_t count = test.ranges.size();
  std::vector<float> queries(count * head);
  for (size_t q = 0; q < count; ++q) std::copy_n(&test.queries[q * size], size, &queries[q * head]);

  SoftmaxMemory result(count, head);
  SoftmaxMemory total(count, head);
  for (size_t start = 0; start < test.positions; start += kChunk) {
    // Slots that were never stored hold NaNs, which must not reach a result.
    std::vector<std::byte> keys(head / kHeadBlock * cache.block_bytes, std::byte{0xFF});
    std::vector<std::byte> values = keys;
    for (size_t at = start; at < std::min(start + kChunk, test.positions); ++at) {
      cache.store(&test.keys[at * size], &test.values[at * size], size, at - start, keys.data(), values.data());
    }
    const auto slot = [&](size_t at) { return static_cast<uint8_t>(std::clamp(at, start, start + kChunk) - start); };
    std::vector<Visible> visible(count);
    for (size_t q = 0; q < count; ++q) visible[q] = {slot(test.ranges[q].first), slot(test.ranges[q].second)};
    cache.attend({queries.data(), visible.data(), count, head, keys.data(), values.data(), keys.data(), result.view()});
    isa.rows().merge(result.view(), count, head, total.view());
  }
  std::vector<float> outputs(count * size);
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = total.outputs[i / size * head + i % size] / total.sums[i / size];
  return outputs;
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

class ChunkedAttention : public EachIsa {};
LOWBIT_ON_EACH_ISA(ChunkedAttention);

TEST_P(ChunkedAttention, IsRightAndHasThePortableBits) {
  const std::pair<size_t, size_t> ranges[] = {{0, 187}, {0, 1},   {0, 64},    {3, 65},  {64, 128},
                                              {63, 64}, {0, 130}, {130, 187}, {20, 150}};
  for (size_t format = 0; format < GetParam().caches().size(); ++format) {
    const std::string_view name = GetParam().caches()[format].format;
    for (size_t count = 1; count <= std::size(ranges); ++count) {
      const Case test{count % 2 == 0 ? size_t{64} : size_t{40}, {ranges, ranges + count}};
      const std::vector<float> actual = attend(GetParam(), format, test);
      EXPECT_TRUE(same_bits(actual, attend(isa_named("portable"), format, test))) << name << ", " << count;
      const std::vector<double> expected = exact_attention(test, count - 1);
      for (size_t i = 0; i < test.head_size; ++i) {
        ASSERT_NEAR(actual[(count - 1) * test.head_size + i], expected[i], tolerance(name)) << name << ", " << count;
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

#include <fmt/format.h>

#include "lab/selftest/seeded_chunk.h"
#include "lab/selftest/twins.h"

namespace lowbit {
namespace {

/// Query counts that exercise every block size, and several blocks.
constexpr size_t kQueryCounts[] = {1, 2, 3, 4, 7, 19};

/// The keys or the values of one chunk, in the layout of the kernel that reads them.
struct StoredChunk {
  ChunkKernel reader;
  Buffer bytes;
  size_t size;

  void read(SeededChunk& chunk) const {
    const Buffer scratch(kCacheScratchBytes);
    reader(chunk.attention(scratch.data()), {bytes.data(), size, false, bytes.data()});
    chunk.clear_unseen_scores();
  }
};

/// Compares `score` or `weigh` with the portable one. The random scores double as softmax weights, zero where masked.
std::string fault_in_reading(const char* step, const StoredChunk& stored, const StoredChunk& portable,
                             size_t head_size) {
  std::mt19937 random = seeded_random();
  for (const size_t queries : kQueryCounts) {
    SeededChunk actual(queries, head_size, random);
    actual.clear_unseen_scores();
    SeededChunk expected = actual;
    stored.read(actual);
    portable.read(expected);
    std::string difference = first_difference(actual.scores, expected.scores, kChunk);
    if (difference.empty()) difference = first_difference(actual.outputs, expected.outputs, actual.padded_head);
    if (!difference.empty()) return fmt::format("{} of {} for {} queries: {}", step, head_size, queries, difference);
  }
  return "";
}

class CacheTrial {
 public:
  using Kernel = CacheKernels;

  static auto kernels_of(const Isa& isa) { return isa.caches(); }
  static std::string name_of(const Kernel& kernel) { return fmt::format("attention on a cache of {}", kernel.format); }
  static bool are_twins(const Kernel& a, const Kernel& b) { return std::string_view(a.format) == b.format; }
  static bool are_same(const Kernel& a, const Kernel& b) {
    return a.store_key == b.store_key && a.store_value == b.store_value && a.score == b.score && a.weigh == b.weigh;
  }

  explicit CacheTrial(const Kernel& portable) : portable_(portable) {}

  std::string fault_of(const Kernel& kernel) const {
    std::mt19937 random = seeded_random();
    for (const size_t head_size : {40, 128}) {
      std::vector<float> rows = random_floats(kChunk * head_size, random);
      // Values above and below the range of normal f16 numbers.
      rows[5 * head_size + 1] = 1e6F;
      rows[63 * head_size + 2] = 1e-6F;
      const auto keys = [&](const Kernel& of) { return store(of, of.store_key, of.score, rows); };
      const auto values = [&](const Kernel& of) { return store(of, of.store_value, of.weigh, rows); };
      std::string fault = fault_in_reading("keys", keys(kernel), keys(portable_), head_size);
      if (fault.empty()) fault = fault_in_reading("values", values(kernel), values(portable_), head_size);
      if (!fault.empty()) return fault;
    }
    return "";
  }

 private:
  static StoredChunk store(const Kernel& kernel, Kernel::Store writer, ChunkKernel reader,
                           std::span<const float> rows) {
    const size_t head_size = rows.size() / kChunk;
    const size_t size = ceil_div(head_size, kHeadBlock) * kernel.block_bytes;
    StoredChunk chunk{reader, Buffer(size), size};
    for (size_t slot = 0; slot < kChunk; ++slot) writer(&rows[slot * head_size], head_size, slot, chunk.bytes.data());
    return chunk;
  }

  const Kernel& portable_;
};

class PackedCacheTrial {
 public:
  using Kernel = PackedCacheKernels;

  static auto kernels_of(const Isa& isa) { return isa.packed_caches(); }
  static std::string name_of(const Kernel& kernel) {
    return fmt::format("attention on a cache of {}", to_string(kernel.layout));
  }
  static bool are_twins(const Kernel& a, const Kernel& b) { return a.layout.encoding == b.layout.encoding; }
  static bool are_same(const Kernel& a, const Kernel& b) { return a.weigh == b.weigh && a.layout == b.layout; }

  explicit PackedCacheTrial(const Kernel& portable)
      : portable_(portable), values_(*portable.layout.encoding, kChunk, kHeadSize, random_) {}

  std::string fault_of(const Kernel& kernel) const {
    return fault_in_reading("values", pack(kernel), pack(portable_), kHeadSize);
  }

 private:
  /// A head size that leaves a partial last group whenever groups are larger than 32.
  static constexpr size_t kHeadSize = 96;

  StoredChunk pack(const Kernel& kernel) const {
    return {kernel.weigh, values_.pack(kernel.layout), kernel.layout.bytes(kChunk, kHeadSize)};
  }

  const Kernel& portable_;
  std::mt19937 random_ = seeded_random();
  RandomWeights values_;
};

}  // namespace

std::vector<Check> check_caches(IsaList isas, ThreadPool& pool) {
  return check_against_reference<CacheTrial>(isas, pool);
}

std::vector<Check> check_packed_caches(IsaList isas, ThreadPool& pool) {
  return check_against_reference<PackedCacheTrial>(isas, pool);
}

}  // namespace lowbit

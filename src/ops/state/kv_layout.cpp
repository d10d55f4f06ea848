#include "ops/state/kv_layout.h"

#include <vector>

#include "base/hadamard.h"

namespace lowbit {

KvLayout::KvLayout(const CacheShape& shape, const CacheFormats& formats, const Isa& isa)
    : shape_(shape),
      rotates_keys_(formats.rotates_keys),
      keys_(CacheSide::Of::keys, formats, shape.head_size, isa),
      values_(CacheSide::Of::values, formats, shape.head_size, isa) {
  keys_.check_range(shape.ranges.keys);
  values_.check_range(shape.ranges.values);
}

void KvLayout::store_key(const float* key, size_t slot, const Chunk& to) const {
  if (rotates_keys_) {
    thread_local std::vector<float> rotated;
    rotated.assign(key, key + shape_.head_size);
    hadamard_rotate(rotated);
    key = rotated.data();
  }
  keys_.store(key, shape_.ranges.keys, slot, to.keys);
}

void KvLayout::store_value(const float* value, size_t slot, const Chunk& to) const {
  values_.store(value, shape_.ranges.values, slot, to.values);
}

void KvLayout::clear(std::byte* page, size_t first_slot) const {
  const std::vector<float> zeros(shape_.head_size);
  for (size_t head = 0; head < shape_.heads; ++head) {
    for (size_t slot = first_slot; slot < kChunk; ++slot) {
      keys_.store(zeros.data(), shape_.ranges.keys, slot, chunk(page, head).keys);
      store_value(zeros.data(), slot, chunk(page, head));
    }
  }
}

}  // namespace lowbit

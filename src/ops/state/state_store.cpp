#include "ops/state/state_store.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "ops/hadamard.h"

namespace lowbit {
namespace {

/// Kept behind a window, so that taking back a few tokens does not cost the whole sequence.
constexpr size_t kRewindSlack = 16;

}  // namespace

KvCache::KvCache(Shape shape, const Isa& isa, const CacheFormats& formats)
    : shape_(std::move(shape)),
      formats_(formats),
      keys_(CacheSide::Of::keys, formats, shape_.head_size, isa),
      values_(CacheSide::Of::values, formats, shape_.head_size, isa) {
  for (size_t layer = 0; layer < shape_.windows.size(); ++layer) {
    keys_.check_range(ranges_of(layer).keys);
    values_.check_range(ranges_of(layer).values);
  }
}

size_t KvCache::most_pages(size_t layer, size_t length, size_t batch) const {
  const size_t window = shape_.windows[layer];
  const size_t all = ceil_div(length, kChunk);
  if (window == 0 || window >= length) return all;
  return std::min(all, ceil_div(window + kRewindSlack + std::min(batch, length), kChunk) + 1);
}

double KvCache::bytes_for(size_t length, size_t batch) const {
  size_t pages = 0;
  for (size_t layer = 0; layer < shape_.windows.size(); ++layer) pages += most_pages(layer, length, batch);
  return static_cast<double>(pages) * static_cast<double>(page_bytes());
}

double KvCache::bytes_to_extend(size_t sequence, size_t count, size_t batch) const {
  const double total = bytes_for(length(sequence) + count, std::min(count, batch));
  const auto found = sequences_.find(sequence);
  if (found == sequences_.end()) return total;
  size_t held = 0;
  for (const LayerPages& layer : found->second.layers) held += layer.pages.size() - layer.dropped;
  return std::max(total - static_cast<double>(held * page_bytes()), 0.0);
}

size_t KvCache::length(size_t sequence) const {
  const auto found = sequences_.find(sequence);
  return found == sequences_.end() ? 0 : found->second.length;
}

void KvCache::extend(size_t sequence, size_t count) {
  Sequence& state = sequences_[sequence];
  state.layers.resize(shape_.windows.size());
  slide(state);
  for (LayerPages& layer : state.layers) {
    if (state.length % kChunk != 0) unshare(layer.pages[state.length / kChunk]);
    while (layer.pages.size() * kChunk < state.length + count) layer.pages.push_back(take_page());
  }
  state.length += count;
}

void KvCache::slide(Sequence& sequence) {
  const size_t position = sequence.length - std::min(sequence.length, kRewindSlack);
  for (size_t index = 0; index < sequence.layers.size(); ++index) {
    LayerPages& layer = sequence.layers[index];
    for (; layer.dropped < first_visible(position, shape_.windows[index]) / kChunk; ++layer.dropped) {
      release_page(layer.pages[layer.dropped]);
    }
  }
}

size_t KvCache::rewindable(size_t sequence, size_t length) const {
  const auto found = sequences_.find(sequence);
  if (found == sequences_.end()) return 0;
  const Sequence& state = found->second;
  length = std::min(state.length, length);
  for (size_t index = 0; index < state.layers.size(); ++index) {
    if (first_visible(length, shape_.windows[index]) / kChunk < state.layers[index].dropped) return 0;
  }
  return length;
}

size_t KvCache::rewind(size_t sequence, size_t length) {
  Sequence& state = sequences_[sequence];
  state.length = rewindable(sequence, length);
  for (LayerPages& layer : state.layers) {
    for (; layer.pages.size() > ceil_div(state.length, kChunk); layer.pages.pop_back()) {
      if (layer.pages.size() > layer.dropped) release_page(layer.pages.back());
    }
    layer.dropped = std::min(layer.dropped, layer.pages.size());
  }
  return state.length;
}

void KvCache::fork(size_t from, size_t to) {
  rewind(to, 0);
  const Sequence& copy = sequences_[to] = sequences_[from];
  for (const LayerPages& layer : copy.layers) {
    for (size_t index = layer.dropped; index < layer.pages.size(); ++index) ++other_holders_[layer.pages[index]];
  }
}

void KvCache::save(size_t sequence, const std::function<void(std::span<const std::byte>)>& write) const {
  if (length(sequence) == 0) return;
  const Sequence& state = sequences_.at(sequence);

  // Past the length lies what was rewound, or what the page held for another sequence. Forks may still share it.
  const Buffer copy(page_bytes());
  const std::vector<float> zeros(shape_.head_size);
  const auto cleared_from = [&](size_t first_slot, const std::byte* page, CacheRanges ranges) {
    std::copy_n(page, page_bytes(), copy.data());
    for (size_t head = 0; head < shape_.heads; ++head) {
      std::byte* keys = copy.data() + head * head_bytes();
      for (size_t slot = first_slot; slot < kChunk; ++slot) {
        keys_.store(zeros.data(), ranges.keys, slot, keys);
        values_.store(zeros.data(), ranges.values, slot, keys + keys_.chunk_bytes());
      }
    }
    return copy.data();
  };

  for (size_t index = 0; index < state.layers.size(); ++index) {
    const LayerPages& layer = state.layers[index];
    const uint64_t dropped = layer.dropped;
    write(std::as_bytes(std::span(&dropped, 1)));
    for (size_t page = layer.dropped; page < layer.pages.size(); ++page) {
      const size_t used = state.length - page * kChunk;
      write(
          {used < kChunk ? cleared_from(used, layer.pages[page], ranges_of(index)) : layer.pages[page], page_bytes()});
    }
  }
}

void KvCache::restore(size_t sequence, size_t length, std::span<const std::byte> saved) {
  const auto require = [&](bool holds) {
    if (!holds) fail("the saved KV cache is not that of {} tokens of this model", length);
  };
  const size_t pages = ceil_div(length, kChunk);
  std::vector<std::span<const std::byte>> layers;
  for (size_t index = 0; index < shape_.windows.size() && length > 0; ++index) {
    uint64_t dropped = 0;
    require(saved.size() >= sizeof dropped);
    std::memcpy(&dropped, saved.data(), sizeof dropped);
    saved = saved.subspan(sizeof dropped);
    require(dropped <= first_visible(length, shape_.windows[index]) / kChunk);
    require(pages - dropped <= saved.size() / page_bytes());
    layers.push_back(saved.first((pages - dropped) * page_bytes()));
    saved = saved.subspan(layers.back().size());
  }
  require(saved.empty());

  rewind(sequence, 0);
  Sequence& state = sequences_[sequence];
  state.layers.resize(shape_.windows.size());
  try {
    for (size_t index = 0; index < layers.size(); ++index) {
      LayerPages& layer = state.layers[index];
      layer.pages.resize(pages - layers[index].size() / page_bytes());
      layer.dropped = layer.pages.size();
      for (size_t at = 0; at < layers[index].size(); at += page_bytes()) {
        layer.pages.push_back(take_page());
        std::copy_n(&layers[index][at], page_bytes(), layer.pages.back());
      }
    }
  } catch (...) {
    rewind(sequence, 0);
    throw;
  }
  state.length = length;
}

void KvCache::store_key(size_t layer, Place place, size_t head, const float* key) {
  const Chunk to = chunk(layer, place.sequence, head, place.position / kChunk);
  if (formats_.rotates_keys) {
    thread_local std::vector<float> rotated;
    rotated.assign(key, key + shape_.head_size);
    hadamard_rotate(rotated);
    key = rotated.data();
  }
  keys_.store(key, ranges_of(layer).keys, place.position % kChunk, to.keys);
}

void KvCache::store_value(size_t layer, Place place, size_t head, const float* value) {
  const Chunk to = chunk(layer, place.sequence, head, place.position / kChunk);
  values_.store(value, ranges_of(layer).values, place.position % kChunk, to.values);
}

KvCache::Chunk KvCache::chunk(size_t layer, size_t sequence, size_t head, size_t index) const {
  std::byte* keys = sequences_.at(sequence).layers[layer].pages[index] + head * head_bytes();
  return {keys, keys + keys_.chunk_bytes()};
}

std::byte* KvCache::take_page() {
  if (free_pages_.empty()) {
    free_pages_.push_back(arena_.allocate(page_bytes()).data());
    ++pages_made_;
  }
  std::byte* page = free_pages_.back();
  free_pages_.pop_back();
  return page;
}

void KvCache::release_page(std::byte* page) {
  const auto shared = other_holders_.find(page);
  if (shared == other_holders_.end()) {
    free_pages_.push_back(page);
  } else if (--shared->second == 0) {
    other_holders_.erase(shared);
  }
}

void KvCache::unshare(std::byte*& page) {
  if (!other_holders_.contains(page)) return;
  std::byte* own = take_page();
  std::copy_n(page, page_bytes(), own);
  release_page(std::exchange(page, own));
}

}  // namespace lowbit

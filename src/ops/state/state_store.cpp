#include "ops/state/state_store.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace lowbit {
namespace {

/// Positions kept behind a window, so that a rejected draft can always be taken back.
constexpr size_t kRewindSlack = 16;
/// Each snapshot copies the slots, so a sequence keeps as many as fit in this, within these limits.
constexpr size_t kSnapshotBytes = size_t{256} << 20;
constexpr size_t kFewestSnapshots = 4;
constexpr size_t kMostSnapshots = 8;

size_t most_pages(size_t window, size_t length, size_t batch) {
  const size_t all = ceil_div(length, kChunk);
  if (window == 0 || window >= length) return all;
  return std::min(all, ceil_div(window + kRewindSlack + std::min(batch, length), kChunk) + 1);
}

}  // namespace

StateStore::StateStore(const StateShape& shape, const Isa& isa, const CacheFormats& formats) : formats_(formats) {
  for (const CacheShape& cache : shape.caches) caches_.emplace_back(cache, formats, isa);
  for (const size_t floats : shape.slots) slot_bytes_.push_back(floats * sizeof(float));
}

const StateStore::History& StateStore::find(size_t sequence) const {
  static const History kEmpty;
  const auto found = sequences_.find(sequence);
  return found == sequences_.end() ? kEmpty : found->second;
}

double StateStore::bytes_for(size_t length, size_t batch) const {
  double bytes = length == 0 ? 0 : static_cast<double>(slot_bytes());
  for (const KvLayout& cache : caches_) {
    bytes +=
        static_cast<double>(most_pages(cache.shape().window, length, batch)) * static_cast<double>(cache.page_bytes());
  }
  return bytes;
}

double StateStore::bytes_to_extend(size_t sequence, size_t count, size_t batch) const {
  const State& state = find(sequence).live;
  if (state.length == 0) return bytes_for(count, std::min(count, batch));
  const auto is_shared = [](const Page& page) { return page.use_count() > 1; };
  size_t bytes = 0;
  for (size_t index = 0; index < caches_.size(); ++index) {
    const PageRun& run = state.caches[index];
    const size_t added = ceil_div(state.length + count, kChunk) - run.end();
    const size_t most = most_pages(caches_[index].shape().window, state.length + count, std::min(count, batch));
    // A page that falls behind the window is free again only if nothing else holds it.
    const bool frees_pages = run.pages.empty() || !is_shared(run.pages.front());
    const size_t pages = frees_pages ? std::min(added, most - std::min(most, run.pages.size())) : std::min(added, most);
    const bool copies = state.length % kChunk != 0 && is_shared(run.pages.back());
    bytes += (pages + (copies ? 1 : 0)) * caches_[index].page_bytes();
  }
  for (size_t index = 0; index < state.slots.size(); ++index) {
    if (is_shared(state.slots[index])) bytes += slot_bytes_[index];
  }
  return static_cast<double>(bytes);
}

void StateStore::extend(size_t sequence, size_t count, size_t drafts) {
  State& state = sequences_[sequence].live;
  state.before_drafts.clear();
  state.caches.resize(caches_.size());
  slide(state);
  for (size_t index = 0; index < caches_.size(); ++index) {
    PageRun& run = state.caches[index];
    const size_t bytes = caches_[index].page_bytes();
    if (state.length % kChunk != 0) pool_.unshare(run.pages[state.length / kChunk - run.first], bytes);
    while (run.end() * kChunk < state.length + count) run.pages.push_back(pool_.take(bytes));
  }
  for (size_t index = 0; index < slot_bytes_.size(); ++index) {
    if (index == state.slots.size()) {
      state.slots.push_back(pool_.take(slot_bytes_[index]));
      std::fill_n(state.slots.back().get(), slot_bytes_[index], std::byte{0});
    }
    pool_.unshare(state.slots[index], slot_bytes_[index]);
  }
  // All are taken first, so that running out of memory leaves the sequence its state.
  std::vector<std::vector<Page>> versions(has_slots() ? drafts : 0);
  for (std::vector<Page>& version : versions) {
    for (const size_t bytes : slot_bytes_) version.push_back(pool_.take(bytes));
  }
  for (std::vector<Page>& version : versions) version.swap(state.slots);
  state.before_drafts = std::move(versions);
  state.length += count;
}

size_t StateStore::first_needed_page(const State& state, size_t cache) const {
  const size_t position = state.length - std::min(state.length, kRewindSlack);
  return std::max(state.caches[cache].first, first_visible(position, caches_[cache].shape().window) / kChunk);
}

bool StateStore::will_slide(size_t sequence) const {
  const State& state = find(sequence).live;
  for (size_t index = 0; index < state.caches.size(); ++index) {
    if (first_needed_page(state, index) != state.caches[index].first) return true;
  }
  return false;
}

void StateStore::slide(State& state) const {
  for (size_t index = 0; index < caches_.size(); ++index) {
    PageRun& run = state.caches[index];
    const size_t first = first_needed_page(state, index);
    run.pages.erase(run.pages.begin(), run.pages.begin() + static_cast<ptrdiff_t>(first - run.first));
    run.first = first;
  }
}

void StateStore::snapshot(size_t sequence) {
  const auto has_window = [](const KvLayout& cache) { return cache.shape().window != 0; };
  if (length(sequence) == 0 || (!has_slots() && std::ranges::none_of(caches_, has_window))) return;
  auto& [live, snapshots] = sequences_[sequence];
  if (!snapshots.empty() && snapshots.back()->length == live.length) return;
  State kept{live.length, std::vector<PageRun>(caches_.size()), live.slots};
  for (size_t index = 0; index < caches_.size(); ++index) {
    if (has_window(caches_[index])) kept.caches[index] = live.caches[index];
  }
  snapshots.push_back(std::make_shared<const State>(std::move(kept)));
  if (has_slots()) thin_out(snapshots);
}

/// Keeps the first and the last two. Of the others, it drops the one whose neighbours are the nearest to each other.
void StateStore::thin_out(Snapshots& snapshots) const {
  if (snapshots.size() <= std::clamp(kSnapshotBytes / slot_bytes(), kFewestSnapshots, kMostSnapshots)) return;
  const auto gap_without = [&](size_t index) { return snapshots[index + 1]->length - snapshots[index - 1]->length; };
  size_t dropped = 1;
  for (size_t index = 2; index + 2 < snapshots.size(); ++index) {
    if (gap_without(index) < gap_without(dropped)) dropped = index;
  }
  snapshots.erase(snapshots.begin() + static_cast<ptrdiff_t>(dropped));
}

void StateStore::drop_snapshots(size_t sequence) {
  if (length(sequence) != 0) sequences_[sequence].snapshots.clear();
}

/// Whether the state still has all that the token at `earlier_length` needs.
bool StateStore::reaches(const State& state, size_t earlier_length) const {
  for (size_t index = 0; index < caches_.size(); ++index) {
    if (first_visible(earlier_length, caches_[index].shape().window) / kChunk < state.caches[index].first) return false;
  }
  return !has_slots() || state.length - earlier_length <= state.before_drafts.size();
}

StateStore::Return StateStore::best_return(const History& history, size_t length) const {
  const State& live = history.live;
  if (length >= live.length || reaches(live, length)) return {std::min(length, live.length), &live};
  Return best;
  for (const auto& snapshot : history.snapshots) {
    if (snapshot->length <= length) {
      best = {snapshot->length, snapshot.get()};
    } else if (reaches(*snapshot, length)) {
      return {length, snapshot.get()};
    }
  }
  return best;
}

size_t StateStore::rewind(size_t sequence, size_t length) {
  const auto [reached, from] = best_return(find(sequence), length);
  if (reached == 0) {
    sequences_.erase(sequence);
    return 0;
  }
  auto& [live, snapshots] = sequences_[sequence];
  for (size_t index = 0; index < caches_.size(); ++index) {
    PageRun& run = live.caches[index];
    if (from != &live && caches_[index].shape().window != 0) run = from->caches[index];
    run.pages.resize(ceil_div(reached, kChunk) - run.first);
  }
  if (from != &live) {
    live.slots = from->slots;
  } else if (reached < live.length && has_slots()) {
    live.slots = live.before_drafts[live.before_drafts.size() - (live.length - reached)];
  }
  live.before_drafts.clear();
  while (!snapshots.empty() && snapshots.back()->length > reached) snapshots.pop_back();
  return live.length = reached;
}

void StateStore::fork(size_t from, size_t to) {
  History copy = find(from);
  sequences_[to] = std::move(copy);
}

void StateStore::save(size_t sequence, const std::function<void(std::span<const std::byte>)>& write) const {
  const State& state = find(sequence).live;
  if (state.length == 0) return;
  Buffer last_page;
  for (size_t index = 0; index < caches_.size(); ++index) {
    const PageRun& run = state.caches[index];
    const size_t bytes = caches_[index].page_bytes();
    const uint64_t dropped = run.first;
    write(std::as_bytes(std::span(&dropped, 1)));
    for (size_t chunk = run.first; chunk < run.end(); ++chunk) {
      std::byte* page = run.pages[chunk - run.first].get();
      // Past the length lies what was rewound, or what the page held for another sequence. Forks may still share it.
      if (const size_t used = state.length - chunk * kChunk; used < kChunk) {
        std::copy_n(page, bytes, last_page.room_for<std::byte>(bytes));
        page = last_page.data();
        caches_[index].clear(page, used);
      }
      write({page, bytes});
    }
  }
  for (size_t index = 0; index < slot_bytes_.size(); ++index) write({state.slots[index].get(), slot_bytes_[index]});
}

void StateStore::restore(size_t sequence, size_t length, std::span<const std::byte> saved) {
  const auto require = [&](bool holds) {
    if (!holds) fail("the saved KV cache is not that of {} tokens of this model", length);
  };
  const auto read = [&](void* to, size_t bytes) {
    require(bytes <= saved.size());
    std::memcpy(to, saved.data(), bytes);
    saved = saved.subspan(bytes);
  };
  const auto read_page = [&](size_t bytes) {
    Page page = pool_.take(bytes);
    read(page.get(), bytes);
    return page;
  };

  State state{length};
  for (size_t index = 0; index < caches_.size() && length > 0; ++index) {
    uint64_t dropped = 0;
    read(&dropped, sizeof dropped);
    require(dropped <= first_visible(length, caches_[index].shape().window) / kChunk);
    PageRun& run = state.caches.emplace_back(PageRun{static_cast<size_t>(dropped)});
    while (run.end() * kChunk < length) run.pages.push_back(read_page(caches_[index].page_bytes()));
  }
  for (size_t index = 0; index < slot_bytes_.size() && length > 0; ++index) {
    state.slots.push_back(read_page(slot_bytes_[index]));
  }
  require(saved.empty());
  sequences_[sequence] = {std::move(state)};
}

KvLayout::Chunk StateStore::chunk(size_t cache, size_t sequence, size_t head, size_t index) const {
  const PageRun& run = sequences_.at(sequence).live.caches[cache];
  return caches_[cache].chunk(run.pages[index - run.first].get(), head);
}

void StateStore::store_key(size_t cache, Place place, size_t head, const float* key) {
  caches_[cache].store_key(key, place.position % kChunk, chunk(cache, place.sequence, head, place.position / kChunk));
}

void StateStore::store_value(size_t cache, Place place, size_t head, const float* value) {
  caches_[cache].store_value(value, place.position % kChunk,
                             chunk(cache, place.sequence, head, place.position / kChunk));
}

StateStore::SlotUpdate StateStore::slot(size_t index, Place place) const {
  const State& state = sequences_.at(place.sequence).live;
  const size_t drafts = state.before_drafts.size();
  const auto after = [&](size_t draft_count) {
    return reinterpret_cast<float*>(
        (draft_count == drafts ? state.slots : state.before_drafts[draft_count])[index].get());
  };
  const size_t first_draft = state.length - drafts;
  if (place.position < first_draft) return {after(0), nullptr};
  return {after(place.position - first_draft + 1), after(place.position - first_draft)};
}

}  // namespace lowbit

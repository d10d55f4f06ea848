#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "ops/state/kv_layout.h"
#include "ops/state/page_pool.h"

namespace lowbit {

/// Where a token stands.
struct Place {
  size_t sequence;
  size_t position;
  size_t visible_end = 0;  ///< If not 0, it also attends to the later positions before this one.
};

/// The state that a model's blocks keep for each sequence.
struct StateShape {
  std::vector<CacheShape> caches{};
  /// The floats in each slot. A slot is state of a fixed size that every token updates in place, as in a recurrence.
  std::vector<size_t> slots{};
};

/// The state of any number of sequences: KV caches, which grow by pages, and slots. Sequences share memory until one of
/// them writes to it.
///
/// A cache with a sliding window gives up the pages that fall behind it, and a slot forgets its earlier values. So a
/// sequence cannot always go back. A snapshot keeps that state, as it is at one length, for `rewind` to return to.
class StateStore {
 public:
  StateStore(const StateShape& shape, const Isa& isa, const CacheFormats& formats);

  const CacheFormats& formats() const { return formats_; }
  const std::vector<KvLayout>& caches() const { return caches_; }
  bool has_slots() const { return !slot_bytes_.empty(); }

  size_t bytes() const { return pool_.bytes(); }
  /// The part of `bytes()` that some sequence or snapshot holds. The rest waits for the next tokens.
  size_t bytes_held() const { return pool_.bytes_held(); }
  /// Of all the slots of one sequence.
  size_t slot_bytes() const { return std::accumulate(slot_bytes_.begin(), slot_bytes_.end(), size_t{0}); }
  /// How many more bytes a sequence holds, at most, while it takes `count` tokens in steps of `batch`.
  double bytes_to_extend(size_t sequence, size_t count, size_t batch) const;
  /// The most bytes that a new sequence holds on its way to `length`, without snapshots.
  double bytes_for(size_t length, size_t batch) const;

  size_t length(size_t sequence) const { return find(sequence).live.length; }
  /// Gives up the pages that the sequence's next token will not attend to, and makes room for `count` more tokens.
  /// The last `drafts` of them get slots of their own, so that `rewind` can take them back until the next `extend`.
  void extend(size_t sequence, size_t count, size_t drafts = 0);

  /// Takes a snapshot at the sequence's present length. It also serves for a length within the last step, unless there
  /// are slots. Where `rewind` is always exact, it does nothing. With slots, only a few snapshots are kept.
  void snapshot(size_t sequence);
  void drop_snapshots(size_t sequence);
  /// Whether the next `extend` will give up a page behind a sliding window.
  bool will_slide(size_t sequence) const;
  /// Returns the length really reached: `length`, or else that of the latest snapshot before it, or else 0.
  size_t rewind(size_t sequence, size_t length);
  /// What `rewind` would return.
  size_t rewindable(size_t sequence, size_t length) const { return best_return(find(sequence), length).length; }
  /// Makes `to` the same as `from`, which is another sequence, snapshots included.
  void fork(size_t from, size_t to);

  /// For each cache: how many pages it has given up, in 64 bits, and then the rest, cleared past the length. Then each
  /// slot. Snapshots are not saved.
  void save(size_t sequence, const std::function<void(std::span<const std::byte>)>& write) const;
  /// Takes what a store of the same shape, formats and layout saved of a sequence of this length. A failure leaves the
  /// sequence as it was.
  void restore(size_t sequence, size_t length, std::span<const std::byte> saved);

  /// One head's keys and values at the positions [kChunk index, kChunk (index + 1)).
  KvLayout::Chunk chunk(size_t cache, size_t sequence, size_t head, size_t index) const;
  /// Threads may store different places, heads or sides at once.
  void store_key(size_t cache, Place place, size_t head, const float* key);
  void store_value(size_t cache, Place place, size_t head, const float* value);
  /// The slot that a token of the last `extend` updates. A sequence's slots start as zeros.
  struct SlotUpdate {
    float* state;
    const float* before;  ///< For a draft, the state so far, which is in other memory. Otherwise null.

    /// Returns some floats of `state`, holding their values so far.
    float* open(size_t first, size_t count) const {
      if (before != nullptr) std::copy_n(before + first, count, state + first);
      return state + first;
    }
  };
  SlotUpdate slot(size_t index, Place place) const;

 private:
  struct PageRun {
    size_t first = 0;  ///< The chunk of `pages[0]`. Earlier ones have been given up.
    std::vector<Page> pages{};

    size_t end() const { return first + pages.size(); }
  };

  struct State {
    size_t length = 0;
    std::vector<PageRun> caches{};  ///< In a snapshot, those without a window are empty: the sequence has them whole.
    std::vector<Page> slots{};
    /// The slots as they were before each of the last step's drafts.
    std::vector<std::vector<Page>> before_drafts{};
  };

  using Snapshots = std::vector<std::shared_ptr<const State>>;  ///< By rising length.

  struct History {
    State live{};
    Snapshots snapshots{};
  };

  /// How far back a rewind gets, and from which state.
  struct Return {
    size_t length = 0;
    const State* from = nullptr;
  };

  const History& find(size_t sequence) const;
  Return best_return(const History& history, size_t length) const;
  bool reaches(const State& state, size_t earlier_length) const;
  size_t first_needed_page(const State& state, size_t cache) const;
  void slide(State& state) const;
  void thin_out(Snapshots& snapshots) const;

  CacheFormats formats_;
  std::vector<KvLayout> caches_;
  std::vector<size_t> slot_bytes_;
  PagePool pool_;
  std::map<size_t, History> sequences_;
};

}  // namespace lowbit

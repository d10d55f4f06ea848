#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/thread_pool.h"
#include "model/adapter_mask.h"
#include "model/hidden_states.h"
#include "model/row.h"
#include "model/tensor_table.h"

namespace lowbit {

class Model;
class PictureEncoder;
struct Profile;

struct ContextOptions {
  /// The most tokens in one sequence; 0 means ModelSpec::default_context. Memory follows the tokens really held,
  /// but a length beyond the default is refused if it could never be filled.
  size_t length = 0;
  /// The most rows computed at once; 0 means a good default. It never changes a result.
  size_t batch = 0;
  /// The format of cached keys and values, or one for each, as in "q8_0,hif4".
  std::string kv = "f16";
  /// A format to round queries through. When empty, f32, or int8 in groups against integer keys.
  std::string queries{};
  /// Turns keys and queries by a Hadamard matrix before they are rounded.
  bool rotate_keys = false;
  Observer observer{};
  /// If not null, every step adds its costs to this.
  Profile* profile = nullptr;
  /// False for one that serves another, such as a draft model's. Its steps then do not settle the pool's choice of
  /// threads, and its length is no claim on memory.
  bool is_primary = true;
  /// How many of each sequence's latest hidden states are kept, for a prediction layer to draft from.
  size_t hidden_states = 0;
  /// Set by a caller that can use an embedder or a reranker. Otherwise one that gives no logits is refused.
  bool takes_embedders = false;
  /// Whether every sequence has all of the model's adapters. Otherwise each has those that `set_adapters` gives it.
  bool applies_all_adapters = true;
};

/// All the mutable state of running a model. The model and the pool must outlive it.
class Context {
 public:
  Context(const Model& model, ThreadPool& pool, const ContextOptions& options = {});
  ~Context();

  /// Appends any number of rows to their sequences. Returns a vocabulary of logits for each row that wants them, in
  /// order, valid until the next step; if ModelSpec::pools, its hidden state instead. A bad row is an Error, and rows
  /// that do not fit are an OutOfMemory; either leaves every sequence as it was.
  std::span<const float> step(std::span<const Row> rows);
  /// Throws OutOfMemory unless that many new sequences of that length would fit.
  void require_room_for(size_t sequences, size_t length) const;

  /// A name for a sequence that `open_sequence` has given to nobody else. It is empty.
  size_t open_sequence();
  void close_sequence(size_t sequence);
  /// What the sequence holds must have been computed with the same ones.
  void set_adapters(size_t sequence, AdapterMask adapters);

  /// These are StateStore's. A rewind returns the length really reached, from which the caller computes again.
  void snapshot(size_t sequence);
  void drop_snapshots(size_t sequence);
  bool will_slide(size_t sequence) const;
  size_t rewind(size_t sequence, size_t length);
  /// What `rewind` would return.
  size_t rewindable(size_t sequence, size_t length) const;
  /// Makes `to` the same as `from`, which is another sequence. What they have in common takes memory once.
  void fork(size_t from, size_t to);
  void save(size_t sequence, const std::function<void(std::span<const std::byte>)>& write) const;
  void restore(size_t sequence, size_t length, std::span<const std::byte> saved);

  size_t length(size_t sequence) const;
  size_t max_length() const;
  size_t batch() const;
  /// Whether the model has recurrent state, of which a snapshot is a large copy.
  bool has_slots() const;
  /// The most rows of a step that should be drafts, for the memory that they take.
  size_t longest_draft() const;
  std::string_view kv_format() const;
  size_t kv_bytes() const;
  /// Those of them that some sequence holds.
  size_t kv_bytes_held() const;
  /// Those of the rows that reached the final norm. A fork and a restored sequence start without any.
  const HiddenStates& hidden_states() const;
  const Model& model() const;
  ThreadPool& pool() const;
  /// Made when it is first asked for, which loads the vision tower.
  PictureEncoder& picture_encoder();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lowbit

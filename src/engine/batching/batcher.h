#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/stopwatch.h"
#include "engine/batching/job.h"
#include "engine/batching/picture_rows.h"
#include "engine/batching/prefix_cache.h"
#include "engine/speculation/speculator.h"

namespace lowbit {

struct TokenCounts {
  size_t prefilled = 0;
  size_t reused = 0;  ///< Of prompts, from a cache.
  size_t decoded = 0;
  size_t generated = 0;  ///< Sampled, stop tokens aside.
  DraftCounts drafts{};

  TokenCounts& operator+=(const TokenCounts& other);
};

/// May sleep, to slow generation down. It gets 0 after a step of prefill alone, and 1 before new tokens are shown.
using Pace = std::function<void(size_t reply_tokens)>;

/// The generation loop, with continuous batching. Each step has a token of every job in decode, and a share of every
/// job in prefill. A job that decodes alone is given drafts. A job's logits are the same bits whatever runs beside it,
/// or ran before. The context and the speculator must outlive it.
class Batcher {
 public:
  /// Frees memory elsewhere in the process, and returns whether it could.
  using MakeRoom = std::function<bool()>;

  explicit Batcher(Context& context, const PrefixLimits& limits = {}, Speculator* speculator = nullptr,
                   MakeRoom make_room = {});

  /// The job runs on `sequence` if there is one, and else on a sequence from the prefix cache.
  void add(std::unique_ptr<Job> job, Sequence* sequence = nullptr);
  size_t size() const { return slots_.size(); }
  const Context& context() const { return context_; }

  /// A fault ends the jobs that it touches, with an error. When memory runs out, prefill takes smaller steps; then
  /// remembered texts go, then snapshots, then what `make_room` frees, and last the longest job.
  TokenCounts step(const Pace& pace = {});
  /// For a caller who waits for its own jobs: throws the error that ended a job in the last step, if any did.
  void throw_if_a_job_failed() const;
  /// The error of the last step that failed as a whole, unless a step has succeeded since, or ten seconds have passed:
  /// a load balancer that acts on it sends no job that could succeed. Any thread may ask.
  std::optional<std::string> failure() const;

 private:
  struct Slot {
    std::unique_ptr<Job> job;
    Job::Scope scope;
    Job::Feed feed;
    Sequence* sequence = nullptr;  ///< One from the cache is opened as late as can be, when the cache knows most.
    std::unique_ptr<Sequence> cached_sequence{};
    bool is_first_feed = true;
    size_t reused = 0;
    /// Where the prompt leaves a known one whose state at that point was not kept. A step ends there, for a snapshot.
    size_t branch_point = 0;
    /// The snapshot for the conversation's next turn is taken at this length of the prompt. A step ends there too.
    size_t turn_point = 0;
    size_t rows = 0;  ///< In this step.
    std::exception_ptr error{};
    bool has_ended = false;
    std::optional<PictureRows> pictures{};  ///< Of this feed, from its first step on.

    /// The start of the feed that needs no logits, and so may come from a cache.
    std::span<const Token> reusable() const { return feed.tokens.first(feed.first_logits); }
    size_t pending() const { return feed.tokens.size() - sequence->size(); }
  };
  /// A row of this step whose logits a job wants.
  struct WantedRow {
    Slot* slot;
    size_t position;
    bool generated = false;
    std::exception_ptr error{};
  };

  void run_step(const Pace& pace);
  size_t turn_point_of(const Job::Feed& feed) const;
  void open_sequences();
  bool waits_for_shared_prefill(const Slot& slot);
  /// These return the logits of `wanted_`.
  std::span<const float> compute();
  std::span<const float> decode_with_draft(Slot& slot);
  std::span<const float> compute_batch();
  /// Returns how many of the rows are prefill.
  size_t plan_rows(size_t most_prefill_rows);
  size_t plan_whole_texts(std::span<Slot* const> slots, size_t room);
  void plan_rows_of(Slot& slot, size_t most);
  /// Whether the pictures among the slot's rows [first, end) have their vectors. A fault ends only that job.
  bool encode_pictures(Slot& slot, size_t first, size_t& end);
  bool drop_snapshots();
  void end_longest(const std::exception_ptr& error);
  void note_computed(Slot& slot);
  void hand_out(std::span<const float> logits);
  void fetch_next_feed(Slot& slot);
  void end_cancelled();
  void retire_ended();
  void fail_all(const std::exception_ptr& error);
  void set_failure(std::optional<std::string> error);

  Context& context_;
  PrefixCache prefixes_;
  std::list<Slot> slots_;
  Speculator* speculator_;
  MakeRoom make_room_;
  const Slot* drafted_slot_ = nullptr;  ///< The one whose text the speculator is following.
  /// Whose text it followed last.
  const Job* drafted_job_ = nullptr;
  Job::Scope drafted_scope_ = "";

  // These are of one step.
  std::vector<Row> rows_;
  std::vector<WantedRow> wanted_;
  std::vector<std::vector<float>> scratch_;  ///< By worker.
  TokenCounts counts_;
  std::exception_ptr job_error_;

  mutable std::mutex failure_mutex_;
  std::optional<std::string> failure_;
  Stopwatch since_failure_;
};

/// The message of any exception.
std::string message_of(const std::exception_ptr& error);

}  // namespace lowbit

#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "engine/batching/reply_job.h"
#include "engine/batching/step_turns.h"

namespace lowbit {

class Pacer;

struct SchedulerOptions {
  size_t parallel = 16;  ///< The most jobs that run at once.
  size_t queue = 64;     ///< The most requests that may wait in the queue.
  PrefixLimits prefixes{};
  Speculator* speculator = nullptr;
  Pacer* pacer = nullptr;  ///< Its rate limit applies to each reply separately.
  /// These two are for a process with several models.
  StepTurns* turns = nullptr;
  Batcher::MakeRoom make_room{};
};

/// For a caller that follows many handles at once. Both are optional. They are called on the scheduler's thread, even
/// after the handle is gone, and must not call the scheduler.
struct RequestHooks {
  /// Gets the events in place of the handle.
  std::function<void(size_t job, ReplyEvent event)> on_event{};
  /// Gets each token of a reply, before the event that has its text.
  std::function<void(size_t job, Token token)> on_token{};
};

/// A handle that receives the events of jobs that were submitted together. Destroying it cancels them.
class RequestHandle {
 public:
  struct Delivery {
    size_t job;
    ReplyEvent event;
  };

  RequestHandle(RequestHandle&&) = default;
  RequestHandle& operator=(RequestHandle&&) = delete;
  ~RequestHandle();

  /// Returns the events since the last call, or none on timeout.
  std::deque<Delivery> wait(std::chrono::milliseconds timeout);

 private:
  friend class Scheduler;
  struct Mailbox;

  RequestHandle();

  std::shared_ptr<Mailbox> mailbox_;
};

/// Runs a Batcher on its own thread, and takes jobs from any thread. A free slot goes to the handle with the fewest
/// running jobs, the oldest on a tie. Nothing else may use the context or its pool while the scheduler lives.
class Scheduler {
 public:
  Scheduler(Context& context, const Tokenizer& tokenizer, const SchedulerOptions& options = {});
  ~Scheduler();

  /// Queues the jobs. Returns nothing if the queue is full.
  std::optional<RequestHandle> submit(std::vector<ReplySpec> jobs, RequestHooks hooks = {});
  /// Cancels all current and future jobs.
  void cancel_all() { is_cancelling_ = true; }

  struct Statistics {
    size_t running_jobs = 0;
    size_t waiting_jobs = 0;
    size_t kv_bytes = 0;
    TokenCounts tokens;
    double busy_seconds = 0;
  };
  Statistics statistics() const;
  /// Why the last step failed, if it did.
  std::optional<std::string> failure() const { return batcher_.failure(); }

 private:
  struct Waiting {
    ReplySpec job;
    size_t index;
    std::shared_ptr<RequestHandle::Mailbox> mailbox;
  };

  void work();
  /// Blocks until there are jobs, and starts as many as there are free slots. Returns false on shutdown.
  bool admit();
  void start(Waiting waiting);
  void drop_abandoned();
  bool has_room() const;

  const SchedulerOptions options_;
  const Tokenizer& tokenizer_;
  Batcher batcher_;
  std::atomic<bool> is_cancelling_ = false;
  std::atomic<size_t> running_jobs_ = 0;

  mutable std::mutex mutex_;  ///< Guards the next four.
  std::condition_variable has_work_;
  std::deque<Waiting> waiting_;
  Statistics statistics_;
  bool is_leaving_ = false;

  std::thread thread_;
};

}  // namespace lowbit

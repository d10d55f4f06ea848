#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include <lowbit.h>

#include "capi/reply_assembler.h"
#include "engine/batching/scheduler.h"
#include "engine/engine.h"

namespace lowbit::capi {

/// A Scheduler with an engine of its own, whose requests' events all wait in one queue. So one thread can follow any
/// number of replies, and no callback holds up a step. Thread-safe.
class PolledScheduler {
 public:
  PolledScheduler(const lowbit_model& model, const lowbit_session_options& session, SchedulerOptions options);

  void submit(const lowbit_request& request, uint64_t id);
  void cancel(uint64_t id);
  void poll(std::chrono::milliseconds timeout, const lowbit_listener& listener);
  lowbit_scheduler_info info() const;

 private:
  /// A token of a reply, or else an event.
  struct Output {
    std::shared_ptr<ReplyAssembler> reply;
    std::optional<Token> token{};
    ReplyEvent event{};
  };
  struct Submission {
    std::shared_ptr<ReplyAssembler> reply;
    std::optional<RequestHandle> handle;  ///< Empty once it is cancelled.
  };

  /// The caller holds `submissions_mutex_`.
  void abandon(Submission& submission);
  void post(Output output);
  void deliver(const Output& output, const lowbit_listener& listener);

  Engine engine_;
  std::atomic<bool> is_polled_ = false;

  /// The scheduler's thread takes this while it holds its own lock, so nothing else is locked under it.
  std::mutex outputs_mutex_;
  std::condition_variable has_output_;
  std::deque<Output> outputs_;

  std::mutex submissions_mutex_;
  std::map<uint64_t, Submission> submissions_;

  /// Last, so that its thread ends before the rest goes.
  std::optional<Scheduler> scheduler_;
};

}  // namespace lowbit::capi

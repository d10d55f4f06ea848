#include "capi/polled_scheduler.h"

#include <utility>

#include "capi/boundary.h"
#include "capi/engine_options.h"
#include "capi/model_handle.h"
#include "engine/notices.h"

namespace lowbit::capi {

PolledScheduler::PolledScheduler(const lowbit_model& model, const lowbit_session_options& session,
                                 SchedulerOptions options)
    : engine_(model.loaded, engine_options_of(model, session)) {
  CallbackReporter reporter(session.user, session.on_notice);
  announce_settings(engine_.context(), engine_options_of(model, session).context,
                    {.kv = text_or_empty(session.kv).empty()}, reporter);
  options.queue = kUnlimited;
  options.speculator = engine_.speculator();
  scheduler_.emplace(engine_.context(), engine_.loaded().tokenizer(), options);
}

void PolledScheduler::submit(const lowbit_request& request, uint64_t id) {
  check_request(request, engine_.loaded(), engine_.context());
  const auto reply = std::make_shared<ReplyAssembler>(request, id);
  RequestHooks hooks{[this, reply](size_t /*job*/, ReplyEvent event) { post({reply, {}, std::move(event)}); },
                     [this, reply](size_t /*job*/, Token token) { post({reply, token}); }};
  const std::scoped_lock lock(submissions_mutex_);
  if (submissions_.contains(id)) refuse_argument("the id {} is taken by a reply whose end has not been polled", id);
  submissions_.emplace(id, Submission{reply, scheduler_->submit({reply->spec()}, std::move(hooks))});
}

void PolledScheduler::cancel(uint64_t id) {
  const std::scoped_lock lock(submissions_mutex_);
  if (const auto found = submissions_.find(id); found != submissions_.end()) abandon(found->second);
}

void PolledScheduler::poll(std::chrono::milliseconds timeout, const lowbit_listener& listener) {
  if (is_polled_.exchange(true)) throw Refusal(LOWBIT_BUSY, "another call is polling the scheduler");
  const auto release = [](std::atomic<bool>* flag) { *flag = false; };
  const std::unique_ptr<std::atomic<bool>, decltype(release)> claim(&is_polled_, release);

  if (is_cancelled(listener.cancel)) {
    const std::scoped_lock lock(submissions_mutex_);
    for (auto& [id, submission] : submissions_) abandon(submission);
  }
  std::unique_lock lock(outputs_mutex_);
  has_output_.wait_for(lock, timeout, [&] { return !outputs_.empty(); });
  // What is posted meanwhile waits for the next call, so that a slow listener still returns.
  for (size_t left = outputs_.size(); left > 0; --left) {
    const Output output = std::move(outputs_.front());
    outputs_.pop_front();
    lock.unlock();
    deliver(output, listener);
    lock.lock();
  }
}

lowbit_scheduler_info PolledScheduler::info() const {
  const Scheduler::Statistics statistics = scheduler_->statistics();
  return {.size = sizeof(lowbit_scheduler_info),
          .context = engine_.context().max_length(),
          .running = statistics.running_jobs,
          .waiting = statistics.waiting_jobs,
          .kv_bytes = statistics.kv_bytes};
}

/// The scheduler drops a waiting job without an event, so the end is posted here.
void PolledScheduler::abandon(Submission& submission) {
  if (!submission.handle) return;
  post({submission.reply, {}, {.end = ReplyEnd{.finish = Finish::cancelled}}});
  submission.handle.reset();
}

void PolledScheduler::post(Output output) {
  {
    const std::scoped_lock lock(outputs_mutex_);
    outputs_.push_back(std::move(output));
  }
  has_output_.notify_one();
}

void PolledScheduler::deliver(const Output& output, const lowbit_listener& listener) {
  ReplyAssembler& reply = *output.reply;
  if (reply.has_ended()) return;
  if (output.token) return reply.add_token(*output.token);
  if (output.event.end) {
    const std::scoped_lock lock(submissions_mutex_);
    submissions_.erase(reply.id());
  }
  reply.add_event(output.event, listener);
  if (reply.is_declined() && !reply.has_ended()) cancel(reply.id());
}

}  // namespace lowbit::capi

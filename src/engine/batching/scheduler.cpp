#include "engine/batching/scheduler.h"

#include <algorithm>
#include <utility>

#include "base/stopwatch.h"
#include "engine/pacing/pacer.h"

namespace lowbit {

struct RequestHandle::Mailbox {
  void post(size_t job, ReplyEvent event) {
    if (hooks.on_event) return hooks.on_event(job, std::move(event));
    {
      const std::scoped_lock lock(mutex);
      deliveries.push_back({job, std::move(event)});
    }
    has_mail.notify_one();
  }

  RequestHooks hooks;
  std::mutex mutex;
  std::condition_variable has_mail;
  std::deque<Delivery> deliveries;
  std::atomic<bool> is_abandoned = false;
  size_t running_jobs = 0;  ///< Used only by the scheduler's thread.
};

RequestHandle::RequestHandle() : mailbox_(std::make_shared<Mailbox>()) {}

RequestHandle::~RequestHandle() {
  if (mailbox_) mailbox_->is_abandoned = true;
}

std::deque<RequestHandle::Delivery> RequestHandle::wait(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mailbox_->mutex);
  mailbox_->has_mail.wait_for(lock, timeout, [&] { return !mailbox_->deliveries.empty(); });
  return std::exchange(mailbox_->deliveries, {});
}

Scheduler::Scheduler(Context& context, const Tokenizer& tokenizer, const SchedulerOptions& options)
    : options_(options),
      tokenizer_(tokenizer),
      batcher_(context, options.prefixes, options.speculator, options.make_room),
      thread_([this] { work(); }) {}

Scheduler::~Scheduler() {
  cancel_all();
  {
    const std::scoped_lock lock(mutex_);
    is_leaving_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

std::optional<RequestHandle> Scheduler::submit(std::vector<ReplySpec> jobs, RequestHooks hooks) {
  const std::scoped_lock lock(mutex_);
  drop_abandoned();
  if (!has_room()) return std::nullopt;
  RequestHandle handle;
  handle.mailbox_->hooks = std::move(hooks);
  for (size_t index = 0; index < jobs.size(); ++index) {
    waiting_.push_back({std::move(jobs[index]), index, handle.mailbox_});
  }
  has_work_.notify_one();
  return handle;
}

Scheduler::Statistics Scheduler::statistics() const {
  const std::scoped_lock lock(mutex_);
  Statistics statistics = statistics_;
  statistics.running_jobs = running_jobs_;
  statistics.waiting_jobs = waiting_.size();
  return statistics;
}

void Scheduler::drop_abandoned() {
  std::erase_if(waiting_, [](const Waiting& waiting) { return waiting.mailbox->is_abandoned.load(); });
}

/// Jobs that will start with the next step do not count as queued.
bool Scheduler::has_room() const {
  const size_t free_slots = options_.parallel - running_jobs_;
  size_t queued = 0;
  for (size_t place = free_slots; place < waiting_.size(); ++place) {
    if (place == free_slots || waiting_[place].mailbox != waiting_[place - 1].mailbox) ++queued;
  }
  return waiting_.size() < free_slots || queued < options_.queue;
}

bool Scheduler::admit() {
  std::unique_lock lock(mutex_);
  drop_abandoned();
  has_work_.wait(lock, [&] { return batcher_.size() > 0 || !waiting_.empty() || is_leaving_; });
  if (batcher_.size() == 0 && waiting_.empty()) return false;
  while (!waiting_.empty() && batcher_.size() < options_.parallel) {
    const auto next =
        std::ranges::min_element(waiting_, {}, [](const Waiting& job) { return job.mailbox->running_jobs; });
    start(std::move(*next));
    waiting_.erase(next);
  }
  return true;
}

void Scheduler::start(Waiting waiting) {
  const auto on_event = [this, mailbox = waiting.mailbox, job = waiting.index](ReplyEvent event) {
    // Free the slot before posting the last event, since its receiver may submit again at once.
    if (event.end) {
      --running_jobs_;
      --mailbox->running_jobs;
    }
    mailbox->post(job, std::move(event));
  };
  const auto is_cancelled = [this, mailbox = waiting.mailbox] { return is_cancelling_ || mailbox->is_abandoned; };
  const auto on_token = [mailbox = waiting.mailbox, job = waiting.index](Token token) {
    if (mailbox->hooks.on_token) mailbox->hooks.on_token(job, token);
  };
  ++running_jobs_;
  ++waiting.mailbox->running_jobs;
  add_reply(batcher_, std::move(waiting.job), {on_event, is_cancelled, on_token}, tokenizer_);
}

void Scheduler::work() {
  Pace pace;
  while (admit()) {
    // Its jobs may all have failed at their start. It then counts as idle, and whoever has the turn may wait for its
    // end.
    if (batcher_.size() == 0) continue;
    std::unique_lock<StepTurns> turn;
    if (options_.turns != nullptr) turn = std::unique_lock(*options_.turns);
    const Stopwatch stopwatch;
    if (options_.pacer != nullptr && !pace) {
      pace = options_.pacer->begin_reply([this] { return is_cancelling_.load(); });
    }
    const TokenCounts counts = batcher_.step(pace);
    if (batcher_.size() == 0) pace = nullptr;

    const std::scoped_lock lock(mutex_);
    statistics_.kv_bytes = batcher_.context().kv_bytes_held();
    statistics_.tokens += counts;
    statistics_.busy_seconds += stopwatch.seconds();
  }
}

}  // namespace lowbit

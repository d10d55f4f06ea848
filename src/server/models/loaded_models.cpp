#include "server/models/loaded_models.h"

#include <algorithm>
#include <exception>
#include <limits>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "base/memory_budget.h"
#include "server/api_error.h"
#include "server/deep_thread.h"

namespace lowbit {
namespace {

/// A scheduler tells nobody when its last cancelled job has ended, and a client nobody when it hangs up.
constexpr std::chrono::milliseconds kPollInterval{20};
constexpr std::chrono::seconds kIdleCheckInterval{1};
/// Beside another model, one is loaded only if this much is left for the KV caches and the activations of both.
constexpr double kLeastHeadroom = 64e6;
constexpr double kHeadroomPerWeightByte = 0.25;

void add_totals(Scheduler::Statistics& sum, const Scheduler::Statistics& part) {
  sum.tokens += part.tokens;
  sum.busy_seconds += part.busy_seconds;
}

[[noreturn]] void refuse_as_stopping() {
  throw ApiError(503, "the server is stopping", "shutting_down");
}

}  // namespace

bool LoadedModels::Resident::is_idle() const {
  const Scheduler::Statistics jobs = served->scheduler().statistics();
  return leases == 0 && jobs.running_jobs == 0 && jobs.waiting_jobs == 0;
}

double LoadedModels::Resident::seconds_left() const {
  if (stays) return std::numeric_limits<double>::infinity();
  return idle_seconds - (leases > 0 ? 0 : std::chrono::duration<double>(Clock::now() - last_use).count());
}

LoadedModels::LoadedModels(LoadingOptions options) : options_(std::move(options)), capacity_(available_memory()) {
  options_.scheduling.turns = &turns_;
  options_.scheduling.make_room = [this] { return unload_one_that_is_idle(); };
  thread_ = start_deep_thread([this] { work(); });
}

LoadedModels::~LoadedModels() {
  cancel_all();
  thread_.wait();
  loads_.clear();
  for (Lock lock(mutex_); !residents_.empty();) unload(residents_.begin(), lock);
}

void LoadedModels::load_for_good(const OfferedModel& model) {
  std::unique_ptr<ServedModel> served = options_.load(model, options_.scheduling);
  const Lock lock(mutex_);
  residents_.push_back({.model = model, .served = std::move(served), .idle_seconds = 0, .stays = true});
}

ModelLease LoadedModels::try_lease(const OfferedModel& model) {
  const Lock lock(mutex_);
  Resident* resident = find_open(model);
  return resident != nullptr ? lease_of(*resident) : nullptr;
}

ModelLease LoadedModels::lease(const OfferedModel& model, const std::function<bool()>& is_abandoned) {
  // Declared before the lock, since dropping the last copy of its lease takes the lock.
  std::shared_ptr<Load> load;
  Lock lock(mutex_);
  if (Resident* resident = find_open(model)) return lease_of(*resident);
  if (waiting_requests_ >= options_.scheduling.parallel + options_.scheduling.queue) {
    throw ApiError(429, "too many requests wait for a model to load; try again shortly", "queue_full");
  }
  const auto queued = std::ranges::find(loads_, model.name, [](const auto& other) { return other->model.name; });
  load = queued != loads_.end() ? *queued : loads_.emplace_back(std::make_shared<Load>(Load{model}));
  has_changed_.notify_all();

  ++waiting_requests_;
  while (!load->lease && !load->error && !is_cancelled_ && !is_abandoned()) has_changed_.wait_for(lock, kPollInterval);
  --waiting_requests_;
  if (load->error)
    throw ApiError(load->lacks_memory ? 503 : 500, *load->error, load->lacks_memory ? "out_of_memory" : "load_failed");
  if (is_cancelled_) refuse_as_stopping();
  if (!load->lease) throw ApiError(kClientHasLeft, "the client has closed the connection");
  return load->lease;
}

void LoadedModels::keep_for(const std::string& name, double seconds) {
  const Lock lock(mutex_);
  for (Resident& resident : residents_) {
    if (resident.model.name == name) resident.idle_seconds = seconds;
  }
  has_changed_.notify_all();
}

std::vector<LoadedModels::Status> LoadedModels::statuses() {
  const Lock lock(mutex_);
  std::vector<Status> statuses;
  for (const Resident& resident : residents_) {
    if (resident.leases == 0 && resident.seconds_left() <= 0) continue;
    const size_t bytes = resident.served->weight_bytes + resident.served->scheduler().statistics().kv_bytes;
    statuses.push_back({resident.model, bytes, resident.served->max_length, resident.seconds_left()});
  }
  return statuses;
}

Scheduler::Statistics LoadedModels::statistics() {
  const Lock lock(mutex_);
  Scheduler::Statistics sum = unloaded_totals_;
  sum.waiting_jobs = waiting_requests_;
  for (const Resident& resident : residents_) {
    const Scheduler::Statistics part = resident.served->scheduler().statistics();
    add_totals(sum, part);
    sum.running_jobs += part.running_jobs;
    sum.waiting_jobs += part.waiting_jobs;
    sum.kv_bytes += part.kv_bytes;
  }
  return sum;
}

std::optional<std::string> LoadedModels::failure() {
  const Lock lock(mutex_);
  for (const Resident& resident : residents_) {
    if (auto failure = resident.served->scheduler().failure()) return failure;
  }
  return std::nullopt;
}

void LoadedModels::cancel_all() {
  const Lock lock(mutex_);
  is_cancelled_ = true;
  for (const Resident& resident : residents_) resident.served->scheduler().cancel_all();
  has_changed_.notify_all();
}

void LoadedModels::refuse_if_cancelled() {
  const Lock lock(mutex_);
  if (is_cancelled_) refuse_as_stopping();
}

void LoadedModels::work() {
  for (Lock lock(mutex_); !is_cancelled_;) {
    const auto has_expired = [](const Resident& resident) {
      return resident.seconds_left() <= 0 && resident.is_idle();
    };
    if (const auto expired = std::ranges::find_if(residents_, has_expired); expired != residents_.end()) {
      unload(expired, lock);
    } else if (loads_.empty()) {
      has_changed_.wait_for(lock, kIdleCheckInterval);
    } else {
      std::shared_ptr<Load> next = loads_.front();
      try {
        // With no other owner than the queue and this thread, all of its requests have left.
        if (next.use_count() > 2) next->lease = load(next->model, lock);
      } catch (const std::exception& error) {
        next->error = fmt::format("cannot load {}: {}", next->model.name, error.what());
        next->lacks_memory = dynamic_cast<const OutOfMemory*>(&error) != nullptr;
      }
      loads_.pop_front();
      has_changed_.notify_all();
      lock.unlock();
      next.reset();
      lock.lock();
    }
  }
}

ModelLease LoadedModels::load(const OfferedModel& model, Lock& lock) {
  // An older revision under the same name goes once it is idle.
  for (Resident& resident : residents_) {
    if (resident.model.name == model.name) resident.idle_seconds = 0;
  }
  while (!has_room_for(model) && unload_one_for_room(lock)) {
  }
  for (;;) {
    std::unique_ptr<ServedModel> served;
    std::exception_ptr error;
    bool is_out_of_memory = false;
    lock.unlock();
    try {
      served = options_.load(model, options_.scheduling);
    } catch (const std::exception& cause) {
      error = std::current_exception();
      is_out_of_memory = dynamic_cast<const OutOfMemory*>(&cause) != nullptr;
    }
    os::return_free_pages();
    lock.lock();
    if (served) {
      weight_bytes_[model.path] = served->weight_bytes;
      return lease_of(residents_.emplace_back(Resident{model, std::move(served), options_.idle_seconds}));
    }
    if (!is_out_of_memory || !unload_one_for_room(lock)) std::rethrow_exception(error);
  }
}

/// Takes the model that has been idle longest, or else waits for the one that was used longest ago.
bool LoadedModels::unload_one_for_room(Lock& lock) {
  while (!is_cancelled_) {
    const auto eviction_order = [](const Resident& resident) {
      return std::tuple(resident.stays, !resident.is_leaving, !resident.is_idle(), resident.last_use);
    };
    const auto chosen = std::ranges::min_element(residents_, {}, eviction_order);
    if (chosen == residents_.end() || chosen->stays) return false;
    chosen->is_leaving = true;
    if (chosen->is_idle()) {
      unload(chosen, lock);
      return true;
    }
    // A reply that needs memory may unload it meanwhile.
    const size_t count = residents_.size();
    has_changed_.wait_for(lock, kPollInterval);
    if (residents_.size() < count) return true;
  }
  refuse_as_stopping();
}

bool LoadedModels::unload_one_that_is_idle() {
  Lock lock(mutex_);
  const auto idle =
      std::ranges::find_if(residents_, [](const Resident& resident) { return !resident.stays && resident.is_idle(); });
  if (idle == residents_.end()) return false;
  unload(idle, lock);
  return true;
}

void LoadedModels::unload(std::list<Resident>::iterator resident, Lock& lock) {
  std::unique_ptr<ServedModel> served = std::move(resident->served);
  residents_.erase(resident);
  add_totals(unloaded_totals_, served->scheduler().statistics());
  lock.unlock();
  served.reset();
  os::return_free_pages();
  lock.lock();
}

/// Mapped weights count too, though the system calls their pages free: it would page one model out to run another.
bool LoadedModels::has_room_for(const OfferedModel& model) const {
  const auto known = weight_bytes_.find(model.path);
  const auto weights = static_cast<double>(known != weight_bytes_.end() ? known->second : model.file_bytes);
  const double needed = weights + std::max(kLeastHeadroom, weights * kHeadroomPerWeightByte);
  double held = 0;
  for (const Resident& resident : residents_) {
    held += static_cast<double>(resident.served->weight_bytes + resident.served->scheduler().statistics().kv_bytes);
  }
  return residents_.size() < options_.most_loaded && needed <= std::min(capacity_ - held, available_memory());
}

LoadedModels::Resident* LoadedModels::find_open(const OfferedModel& model) {
  const auto found = std::ranges::find_if(residents_, [&](const Resident& resident) {
    return resident.model.name == model.name && resident.model.path == model.path && !resident.is_leaving;
  });
  return found != residents_.end() ? &*found : nullptr;
}

ModelLease LoadedModels::lease_of(Resident& resident) {
  ++resident.leases;
  const auto release = [this, &resident](const ServedModel* /*model*/) {
    const Lock lock(mutex_);
    resident.last_use = Clock::now();
    if (--resident.leases == 0) has_changed_.notify_all();
  };
  return {resident.served.get(), release};
}

}  // namespace lowbit

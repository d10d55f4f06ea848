#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/models/offered_model.h"
#include "server/models/served_model.h"

namespace lowbit {

/// Keeps a model loaded for as long as it lives.
using ModelLease = std::shared_ptr<const ServedModel>;

struct LoadingOptions {
  /// `scheduling` is to be used as it is. It may throw.
  std::function<std::unique_ptr<ServedModel>(const OfferedModel& model, const SchedulerOptions& scheduling)> load;
  SchedulerOptions scheduling{};
  /// How long a model stays after its last request. Infinity keeps it until its memory is needed.
  double idle_seconds = 300;
  size_t most_loaded = SIZE_MAX;
};

/// Loads models when they are first used, and unloads them when they are idle or their memory is needed, but never
/// while one is leased. Loads happen one at a time, in order, on a thread of their own. A model that has to make room
/// takes no new requests, so a busy model cannot keep another out. Thread-safe.
class LoadedModels {
 public:
  using Clock = std::chrono::steady_clock;

  explicit LoadedModels(LoadingOptions options);
  ~LoadedModels();

  /// Loads a model on this thread, to stay for good. Call it before any request.
  void load_for_good(const OfferedModel& model);

  /// Null unless the model is loaded and takes requests.
  ModelLease try_lease(const OfferedModel& model);
  /// Waits for the model. An ApiError if it cannot be loaded, if too many requests wait, or once `is_abandoned`.
  ModelLease lease(const OfferedModel& model, const std::function<bool()>& is_abandoned);
  /// Replaces a loaded model's `idle_seconds`.
  void keep_for(const std::string& name, double seconds);

  struct Status {
    OfferedModel model;
    size_t bytes;
    size_t max_length;
    double seconds_left;  ///< Until it is unloaded, if it stays idle.
  };
  std::vector<Status> statuses();
  /// The totals of all models, those that have been unloaded included.
  Scheduler::Statistics statistics();
  /// Why the last step of some model failed, if one did.
  std::optional<std::string> failure();

  /// Ends every reply and every wait, now and from now on.
  void cancel_all();
  /// An ApiError after `cancel_all`.
  void refuse_if_cancelled();

 private:
  struct Resident {
    OfferedModel model;
    std::unique_ptr<ServedModel> served;
    double idle_seconds;
    bool stays = false;
    bool is_leaving = false;
    size_t leases = 0;
    Clock::time_point last_use = Clock::now();

    bool is_idle() const;
    double seconds_left() const;
  };
  /// One load, shared by the requests that wait for it. Its lease keeps the model until each has taken its own.
  struct Load {
    OfferedModel model;
    ModelLease lease{};
    std::optional<std::string> error{};
    bool lacks_memory = false;
  };
  using Lock = std::unique_lock<std::mutex>;

  void work();
  /// These are called with the lock, and release it while they load, unload or wait.
  ModelLease load(const OfferedModel& model, Lock& lock);
  bool unload_one_for_room(Lock& lock);
  void unload(std::list<Resident>::iterator resident, Lock& lock);
  /// For a reply that has run out of memory.
  bool unload_one_that_is_idle();

  bool has_room_for(const OfferedModel& model) const;
  Resident* find_open(const OfferedModel& model);
  ModelLease lease_of(Resident& resident);

  LoadingOptions options_;
  /// What the process could take before any model was loaded.
  const double capacity_;
  StepTurns turns_;

  std::mutex mutex_;  ///< Guards the rest.
  std::condition_variable has_changed_;
  std::list<Resident> residents_;
  std::deque<std::shared_ptr<Load>> loads_;
  size_t waiting_requests_ = 0;
  /// By path, from earlier loads. Files of floats are larger than their weights once these are quantized.
  std::map<std::filesystem::path, size_t> weight_bytes_;
  Scheduler::Statistics unloaded_totals_;
  bool is_cancelled_ = false;
  std::future<void> thread_;
};

}  // namespace lowbit

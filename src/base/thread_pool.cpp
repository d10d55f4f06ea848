#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <ctime>
#include <exception>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/affinity.h"
#include "base/cpu_budget.h"
#include "base/crews.h"
#include "base/error.h"
#include "base/float_mode.h"

namespace lowbit {
namespace {

/// Long enough to bridge the serial work between two loops of a step, and sampling between two steps.
constexpr std::chrono::microseconds kSpinTime{500};
constexpr size_t kCacheLine = 64;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// A condition that threads wait for by spinning, and in the end by sleeping.
class Signal {
 public:
  template <class Ready>
  void wait(const Ready& ready) {
    if (!spin(ready)) sleep(ready);
  }

  template <class Ready>
  void sleep(const Ready& ready) {
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, ready);
    --sleepers_;
  }

  /// Call after making the condition true with a sequentially consistent write.
  void notify() {
    if (sleepers_ == 0) return;
    const std::scoped_lock lock(mutex_);
    wake_.notify_all();
  }

 private:
  template <class Ready>
  static bool spin(const Ready& ready) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int i = 0; i < 256; ++i) {
        if (ready()) return true;
        relax();
      }
      // With more threads than cores, the one that we wait for may need this core.
      std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::atomic<int> sleepers_ = 0;
};

/// A loop's unclaimed items and the number of threads that may claim them. They share one atomic word, so that a
/// worker which has been left out cannot slip in.
struct Offer {
  uint64_t items : 40;
  uint64_t threads : 23;
  uint64_t is_uneven : 1;

  bool admits(int worker) const { return static_cast<uint64_t>(worker) < threads; }

  /// Ranges shrink as the loop runs out: long ones stream well, and short ones let threads finish together. A little
  /// core may be eight times slower than a big one, and must not be left with a long one.
  size_t share() const { return std::max<size_t>(1, items / (size_t{threads} * (is_uneven != 0 ? 8 : 2))); }
};

}  // namespace

/// A loop ends when its items are done, not when every thread has arrived, so a sleeping or descheduled worker delays
/// nobody. A worker reads `loop_` only while it holds unfinished items, and so never while it is being replaced.
class ThreadPool::State {
 public:
  explicit State(Crews crews) : crews_(std::move(crews)), limit_(crews_.size()) {
    try {
      for (int worker = 1; worker < crews_.size(); ++worker) workers_.emplace_back([this, worker] { serve(worker); });
    } catch (const std::system_error& error) {
      stop();
      fail("cannot start {} threads ({}); ask for fewer with -t", crews_.size(), error.what());
    }
  }

  ~State() { stop(); }

  const Crews& crews() const { return crews_; }
  int active() const { return std::min(crew_->threads, limit_); }
  void set_limit(int threads) { limit_ = std::max(threads, 1); }

  void run_step(size_t rows, const std::function<void()>& step, bool is_timed) {
    // A limit would spoil a race, which waits until it is lifted.
    const bool races = is_timed && limit_ >= crews_.decode_candidates().front().threads;
    crew_ = races ? &crews_.next_for(rows) : &crews_.best_for(rows);
    const auto dismiss = [](State* state) { state->crew_ = &state->crews_.everyone(); };
    const std::unique_ptr<State, decltype(dismiss)> dismissal(this, dismiss);
    const ScopedAffinity affinity(crew_->cpus);
    const auto start = std::chrono::steady_clock::now();
    const std::clock_t cpu_start = std::clock();
    step();
    const double cpu_seconds = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (races) crews_.record(rows, taken.count(), cpu_seconds);
  }

  void run(size_t count, const void* closure, Trampoline call) {
    const int threads = active();
    loop_ = {count, closure, call, crew_};
    unfinished_.store(count, std::memory_order_relaxed);
    offer_ = {count, static_cast<uint64_t>(threads), crew_->is_uneven};
    work_ready_.notify();
    if (threads > std::exchange(offered_threads_, threads)) crew_grew_.notify();
    work(0, [] {});
    all_done_.wait([this] { return unfinished_ == 0; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  struct Loop {
    size_t count;
    const void* closure;
    Trampoline call;
    const Crew* crew;
  };

  void serve(int worker) {
    const StandardFloatMode mode;
    const Crew* joined = nullptr;
    std::optional<ScopedAffinity> affinity;
    const auto join_crew = [&] {
      if (std::exchange(joined, loop_.crew) != loop_.crew) affinity.emplace(joined->cpus);
    };
    const auto is_admitted = [&] { return offer_.load().admits(worker) || stopping_; };
    while (!stopping_) {
      if (!is_admitted()) crew_grew_.sleep(is_admitted);
      work(worker, join_crew);
      work_ready_.wait([&] {
        const Offer offer = offer_;
        return offer.items > 0 || !offer.admits(worker) || stopping_;
      });
    }
  }

  template <class Prepare>
  void work(int worker, const Prepare& prepare) {
    for (Offer offer = offer_; offer.items > 0 && offer.admits(worker);) {
      const size_t share = offer.share();
      if (!offer_.compare_exchange_weak(offer, {offer.items - share, offer.threads, offer.is_uneven})) continue;
      const size_t begin = loop_.count - offer.items;
      try {
        prepare();
        loop_.call(loop_.closure, begin, begin + share, worker);
      } catch (...) {
        const std::scoped_lock lock(failure_mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      if (unfinished_.fetch_sub(share) == share) all_done_.notify();
      offer = offer_;
    }
  }

  void stop() {
    stopping_ = true;
    work_ready_.notify();
    crew_grew_.notify();
    for (std::thread& worker : workers_) worker.join();
  }

  // One cache line carries all that a worker needs to start.
  alignas(kCacheLine) std::atomic<Offer> offer_{};
  std::atomic<size_t> unfinished_ = 0;
  Loop loop_{};
  std::atomic<bool> stopping_ = false;

  alignas(kCacheLine) Signal work_ready_;
  Signal all_done_;
  Signal crew_grew_;  ///< Workers that are left out sleep here, where loops do not wake them.
  std::mutex failure_mutex_;
  std::exception_ptr failure_;

  Crews crews_;
  const Crew* crew_ = &crews_.everyone();
  int limit_;
  int offered_threads_ = 0;
  std::vector<std::thread> workers_;
};

ThreadPool::ThreadPool(int threads, int prefill_threads)
    : ThreadPool(Crews(core_classes(), cgroup_cpu_quota("/"), std::max(threads, 0), std::max(prefill_threads, 0))) {}

ThreadPool::ThreadPool(Crews crews) : state_(std::make_unique<State>(std::move(crews))) {}

ThreadPool::~ThreadPool() = default;

int ThreadPool::size() const {
  return crews().size();
}

int ThreadPool::active() const {
  return state_->active();
}

void ThreadPool::set_limit(int threads) {
  state_->set_limit(threads);
}

void ThreadPool::run_step(size_t rows, const std::function<void()>& step, bool is_timed) {
  state_->run_step(rows, step, is_timed);
}

const Crews& ThreadPool::crews() const {
  return state_->crews();
}

void ThreadPool::run(size_t count, const void* closure, Trampoline call) {
  if (count > 1 && active() > 1) {
    state_->run(count, closure, call);
  } else if (count > 0) {
    call(closure, 0, count, 0);
  }
}

}  // namespace lowbit

#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/affinity.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "base/option_names.h"
#include "base/thread_sets.h"
#include "os/cores.h"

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
    if (spin(ready)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, ready);
    --sleepers_;
  }

  /// Call after making the condition true with a sequentially consistent write or fence.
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

  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

/// The unclaimed units [begin, end) of one worker's share of a loop, and the number of threads that may claim them.
/// They make one atomic word, so that a worker which has been left out cannot slip in.
struct Unclaimed {
  static constexpr size_t kMostUnits = (size_t{1} << 24) - 1;

  uint64_t begin : 24;
  uint64_t end : 24;
  uint64_t threads : 15;
  uint64_t is_uneven : 1;

  bool is_open_to(int worker) const { return begin != end && static_cast<uint64_t>(worker) < threads; }

  /// Claims shrink as a share runs out: long ones stream well, and short ones let threads finish together. A little
  /// core may be eight times slower than a big one, and must not be left with a long one.
  size_t next_claim() const { return std::max<size_t>(1, (size_t{end} - begin) / (is_uneven != 0 ? 8 : 2)); }
};

/// Only the caller looks at every share. If all did, that work would grow with the square of the threads.
constexpr int kMostHelped = 8;

}  // namespace

/// Each thread starts on an equal share of a loop, which has a cache line of its own. It claims from the front of that
/// share, and afterwards from the back of others'. So many threads meet on no counter until they report their total.
///
/// A loop ends when its items are done, not when every thread has arrived, so a sleeping or descheduled worker delays
/// nobody. A worker reads `loop_` only while it holds unfinished units, and so never while it is being replaced.
class ThreadPool::State {
 public:
  explicit State(ThreadSets thread_sets)
      : thread_sets_(std::move(thread_sets)), limit_(thread_sets_.size()), shares_(thread_sets_.size()) {
    try {
      for (int worker = 1; worker < thread_sets_.size(); ++worker)
        workers_.emplace_back([this, worker] { serve(worker); });
    } catch (const std::system_error& error) {
      stop();
      fail_on(ErrorCode::bad_input, "threads", "cannot start {} threads ({}); ask for fewer with {}",
              thread_sets_.size(), error.what(), option_name("threads"));
    }
  }

  ~State() { stop(); }

  ThreadSets& thread_sets() { return thread_sets_; }
  int active() const { return std::min(thread_set_->threads, limit_); }
  void set_limit(int threads) { limit_ = std::max(threads, 1); }

  void run_with(const ThreadSet& thread_set, const std::function<void()>& step) {
    thread_set_ = &thread_set;
    const auto dismiss = [](State* state) { state->thread_set_ = &state->thread_sets_.everyone(); };
    const std::unique_ptr<State, decltype(dismiss)> dismissal(this, dismiss);
    const ScopedAffinity affinity(thread_set.cpus);
    step();
  }

  void run(size_t count, const void* closure, Trampoline call) {
    const size_t unit = ceil_div(count, Unclaimed::kMostUnits);
    const size_t units = ceil_div(count, unit);
    const size_t threads = std::min<size_t>(active(), units);
    loop_ = {count, unit, closure, call, thread_set_};
    unfinished_.store(units, std::memory_order_relaxed);
    for (size_t i = 0; i < threads; ++i) {
      const Unclaimed share{i * units / threads, (i + 1) * units / threads, threads, thread_set_->is_uneven};
      shares_[i].unclaimed.store(share, std::memory_order_release);
    }
    // One fence for all those writes lets them travel at once.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (size_t i = 1; i < threads; ++i) shares_[i].filled.notify();
    work(0, static_cast<int>(threads), static_cast<int>(threads) - 1, [] {});
    all_done_.wait([this] { return unfinished_ == 0; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  struct Loop {
    size_t count;
    size_t unit;  ///< Items in a unit: 1, unless there are too many for Unclaimed.
    const void* closure;
    Trampoline call;
    const ThreadSet* thread_set;
  };

  struct alignas(kCacheLine) Share {
    std::atomic<Unclaimed> unclaimed{};
    Signal filled;
  };

  void serve(int worker) {
    const StandardFloatMode mode;
    const ThreadSet* joined = nullptr;
    std::optional<ScopedAffinity> affinity;
    const auto join_thread_set = [&] {
      if (std::exchange(joined, loop_.thread_set) != loop_.thread_set) affinity.emplace(joined->cpus);
    };
    Share& own = shares_[worker];
    while (true) {
      own.filled.wait([&] { return own.unclaimed.load().is_open_to(worker) || stopping_; });
      if (stopping_) return;
      const int threads = static_cast<int>(own.unclaimed.load().threads);
      work(worker, threads, std::min(threads - 1, kMostHelped), join_thread_set);
    }
  }

  /// Works on its own share, and then on those of the next `helped` workers.
  template <class Prepare>
  void work(int worker, int threads, int helped, const Prepare& prepare) {
    for (int distance = 0; distance <= helped; ++distance) {
      // By now the next loop may have begun.
      if (distance > 0 && shares_[worker].unclaimed.load().is_open_to(worker)) return;
      const size_t done = drain(shares_[(worker + distance) % threads], distance == 0, worker, prepare);
      if (done > 0 && unfinished_.fetch_sub(done) == done) all_done_.notify();
    }
  }

  /// Returns the units that it did.
  template <class Prepare>
  size_t drain(Share& share, bool from_front, int worker, const Prepare& prepare) {
    size_t done = 0;
    for (Unclaimed seen = share.unclaimed; seen.is_open_to(worker);) {
      const size_t units = seen.next_claim();
      const size_t first = from_front ? size_t{seen.begin} : seen.end - units;
      const Unclaimed rest{from_front ? first + units : seen.begin, from_front ? seen.end : first, seen.threads,
                           seen.is_uneven};
      if (!share.unclaimed.compare_exchange_weak(seen, rest)) continue;
      try {
        prepare();
        loop_.call(loop_.closure, first * loop_.unit, std::min((first + units) * loop_.unit, loop_.count), worker);
      } catch (...) {
        const std::scoped_lock lock(failure_mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      done += units;
      seen = share.unclaimed;
    }
    return done;
  }

  void stop() {
    stopping_ = true;
    for (Share& share : shares_) share.filled.notify();
    for (std::thread& worker : workers_) worker.join();
  }

  alignas(kCacheLine) std::atomic<size_t> unfinished_ = 0;
  Signal all_done_;
  alignas(kCacheLine) Loop loop_{};
  alignas(kCacheLine) std::atomic<bool> stopping_ = false;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;

  ThreadSets thread_sets_;
  int limit_;
  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  alignas(kCacheLine) const ThreadSet* thread_set_ = &thread_sets_.everyone();
};

ThreadPool::ThreadPool(int threads, int prefill_threads)
    : ThreadPool(ThreadSets(os::core_classes(), os::cpu_quota(), std::max(threads, 0), std::max(prefill_threads, 0))) {}

ThreadPool::ThreadPool(ThreadSets thread_sets) : state_(std::make_unique<State>(std::move(thread_sets))) {}

ThreadPool::~ThreadPool() = default;

int ThreadPool::size() const {
  return thread_sets().size();
}

int ThreadPool::active() const {
  return state_->active();
}

void ThreadPool::set_limit(int threads) {
  state_->set_limit(threads);
}

void ThreadPool::run_with(const ThreadSet& thread_set, const std::function<void()>& step) {
  state_->run_with(thread_set, step);
}

ThreadSets& ThreadPool::thread_sets() const {
  return state_->thread_sets();
}

void ThreadPool::run(size_t count, size_t most_alone, const void* closure, Trampoline call) {
  if (count > std::max<size_t>(most_alone, 1) && active() > 1) {
    state_->run(count, closure, call);
  } else if (count > 0) {
    call(closure, 0, count, 0);
  }
}

}  // namespace lowbit

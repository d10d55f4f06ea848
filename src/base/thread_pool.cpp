#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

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
    if (spin(ready)) return;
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

}  // namespace

/// A loop ends when its items are done, not when every thread has arrived, so a sleeping or descheduled worker delays
/// nobody. A worker reads `loop_` only while it holds unfinished items, and so never while it is being replaced.
class ThreadPool::State {
 public:
  explicit State(int threads) : size_(threads) {
    try {
      for (int worker = 1; worker < threads; ++worker) workers_.emplace_back([this, worker] { serve(worker); });
    } catch (const std::system_error& error) {
      stop();
      fail("cannot start {} threads ({}); ask for fewer with -t", threads, error.what());
    }
  }

  ~State() { stop(); }

  int size() const { return size_; }

  void run(size_t count, const void* closure, Trampoline call) {
    loop_ = {count, closure, call};
    unfinished_.store(count, std::memory_order_relaxed);
    unclaimed_ = count;
    work_ready_.notify();
    work(0);
    all_done_.wait([this] { return unfinished_ == 0; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  struct Loop {
    size_t count;
    const void* closure;
    Trampoline call;
  };

  void serve(int worker) {
    const StandardFloatMode mode;
    while (!stopping_) {
      work(worker);
      work_ready_.wait([this] { return unclaimed_ > 0 || stopping_; });
    }
  }

  /// Ranges shrink as the loop runs out: long ones stream well, and short ones let uneven cores finish together.
  void work(int worker) {
    for (size_t left = unclaimed_; left > 0;) {
      const size_t share = std::max<size_t>(1, left / (2 * static_cast<size_t>(size_)));
      if (!unclaimed_.compare_exchange_weak(left, left - share)) continue;
      const size_t begin = loop_.count - left;
      try {
        loop_.call(loop_.closure, begin, begin + share, worker);
      } catch (...) {
        const std::scoped_lock lock(failure_mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      if (unfinished_.fetch_sub(share) == share) all_done_.notify();
      left = unclaimed_;
    }
  }

  void stop() {
    stopping_ = true;
    work_ready_.notify();
    for (std::thread& worker : workers_) worker.join();
  }

  // One cache line carries all that a worker needs to start.
  alignas(kCacheLine) std::atomic<size_t> unclaimed_ = 0;
  std::atomic<size_t> unfinished_ = 0;
  Loop loop_{};
  std::atomic<bool> stopping_ = false;
  const int size_;

  alignas(kCacheLine) Signal work_ready_;
  Signal all_done_;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::vector<std::thread> workers_;
};

ThreadPool::ThreadPool(int threads) : state_(std::make_unique<State>(threads > 0 ? threads : default_thread_count())) {}

ThreadPool::~ThreadPool() = default;

int ThreadPool::size() const {
  return state_->size();
}

void ThreadPool::run(size_t count, const void* closure, Trampoline call) {
  if (count > 1 && size() > 1) {
    state_->run(count, closure, call);
  } else if (count > 0) {
    call(closure, 0, count, 0);
  }
}

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace lowbit {

struct ThreadSet;
class ThreadSets;

/// Workers that share out the items of one loop at a time. They spin briefly between loops and then sleep.
/// Only one thread may run a loop at a time.
class ThreadPool {
 public:
  /// `threads` includes the calling thread, which also works. If `threads` is 0 the pool chooses the count; if
  /// `prefill_threads` is 0, prefill follows `threads`.
  explicit ThreadPool(int threads = 0, int prefill_threads = 0);
  explicit ThreadPool(ThreadSets thread_sets);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const;
  /// The threads that a loop gets now, at most size(). The others sleep, and no loop wakes them.
  int active() const;
  /// Keeps active() at or below `threads`, and at least 1. Call it between loops.
  void set_limit(int threads);

  /// Calls `step`, and runs its loops on `thread_set`, which must come from `thread_sets()`.
  void run_with(const ThreadSet& thread_set, const std::function<void()>& step);
  ThreadSets& thread_sets() const;

  /// Calls `body(begin, end, worker)` on ranges that cover [0, count), with `worker < active()` naming the thread, and
  /// returns when all are done. The first exception that a range throws is rethrown here. If `count <= most_alone`, the
  /// caller runs the loop alone, which is cheaper than a barrier.
  template <class Body>
  void for_ranges(size_t count, const Body& body, size_t most_alone = 1) {
    run(count, most_alone, &body, [](const void* closure, size_t begin, size_t end, int worker) {
      (*static_cast<const Body*>(closure))(begin, end, worker);
    });
  }

  /// Like `for_ranges`, but calls `body(item, worker)` on each item.
  template <class Body>
  void for_each(size_t count, const Body& body, size_t most_alone = 1) {
    for_ranges(
        count,
        [&body](size_t begin, size_t end, int worker) {
          for (size_t item = begin; item < end; ++item) body(item, worker);
        },
        most_alone);
  }

 private:
  using Trampoline = void (*)(const void* closure, size_t begin, size_t end, int worker);
  class State;

  void run(size_t count, size_t most_alone, const void* closure, Trampoline call);

  std::unique_ptr<State> state_;
};

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <memory>

namespace lowbit {

/// The threads worth starting here: one per physical core that affinity allows, within any cgroup CPU quota.
int default_thread_count();

/// Workers that share out the items of one loop at a time. They spin briefly between loops and then sleep.
/// Only one thread may call `for_each` at a time.
class ThreadPool {
 public:
  /// `threads` counts the caller, who works too. 0 means default_thread_count().
  explicit ThreadPool(int threads = 0);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const;

  /// Calls `body(item, worker)` for every item below `count`, with `worker < size()` naming the thread, and returns
  /// when all are done. The first exception that an item throws is thrown again here.
  template <class Body>
  void for_each(size_t count, const Body& body) {
    run(count, &body,
        [](const void* closure, size_t item, int worker) { (*static_cast<const Body*>(closure))(item, worker); });
  }

 private:
  using Trampoline = void (*)(const void* closure, size_t item, int worker);
  class State;

  void run(size_t count, const void* closure, Trampoline call);

  std::unique_ptr<State> state_;
};

}  // namespace lowbit

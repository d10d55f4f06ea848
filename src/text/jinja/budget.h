#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace lowbit::jinja {

/// While it lives, bounds the work done and the memory held by this thread's template values. It is thread-local so
/// that no operation can bypass it: every container allocates through Metered.
class Budget {
 public:
  Budget(size_t steps, size_t bytes);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  /// A step is about the work of evaluating one name. These do nothing on a thread without a budget.
  static void spend(size_t steps = 1);
  static void acquire(size_t bytes);
  static void release(size_t bytes) noexcept;

 private:
  size_t step_limit_;
  size_t byte_limit_;
  size_t steps_ = 0;
  size_t bytes_ = 0;
};

/// The allocator that charges the thread's Budget.
template <class T>
struct Metered {
  using value_type = T;

  Metered() = default;
  template <class U>
  Metered(const Metered<U>&) {}

  T* allocate(size_t count) {
    Budget::acquire(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, size_t count) {
    Budget::release(count * sizeof(T));
    std::allocator<T>().deallocate(memory, count);
  }
  friend bool operator==(const Metered&, const Metered&) { return true; }
};

template <class T>
using MeteredVector = std::vector<T, Metered<T>>;

template <class T>
std::shared_ptr<T> share(T value) {
  return std::allocate_shared<T>(Metered<T>(), std::move(value));
}

/// A guard for one level of recursion. It fails beyond `limit` levels, to prevent stack overflow.
class RecursionGuard {
 public:
  RecursionGuard(int& depth, int limit);
  RecursionGuard(const RecursionGuard&) = delete;
  RecursionGuard& operator=(const RecursionGuard&) = delete;
  ~RecursionGuard() { --depth_; }

 private:
  int& depth_;
};

}  // namespace lowbit::jinja

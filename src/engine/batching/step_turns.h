#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace lowbit {

/// Lets the schedulers of several models step one at a time, in the order in which they ask, since each step wants all
/// the cores. A plain mutex would let one scheduler keep them. It is used with std::unique_lock.
class StepTurns {
 public:
  void lock() {
    std::unique_lock guard(mutex_);
    const uint64_t ticket = next_ticket_++;
    has_moved_.wait(guard, [&] { return serving_ == ticket; });
  }

  void unlock() {
    const std::scoped_lock guard(mutex_);
    ++serving_;
    has_moved_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable has_moved_;
  uint64_t next_ticket_ = 0;
  uint64_t serving_ = 0;
};

}  // namespace lowbit

#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string_view>

// The memory that requests hold outside the KV cache. A server has one RequestBudget, each request a MemoryAccount in
// it, and each of the request's buffers a MemoryLease on that account, taken before the buffer is filled.
namespace lowbit {

/// Thrown when the budget has no room. It is not an Error, since the request may be valid: parsers must not catch it.
class OverBudget : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Grants a request more memory while
///
///     (bytes of all requests) + (bytes of this one) / 2 <= guaranteed + (memory that is free now).
///
/// Memory that requests have written is no longer free, so they leave about half of the free memory to the KV cache.
/// The second term stops a large request while small ones still fit. Thread-safe.
class RequestBudget {
 public:
  RequestBudget(double guaranteed_bytes, std::function<double()> free_bytes);
  /// A budget within this process's memory limit. It reserves the guaranteed bytes permanently, since the KV cache
  /// never shrinks. `unloaded_bytes` is what models will take that have yet to be loaded.
  static std::unique_ptr<RequestBudget> of_process(double unloaded_bytes = 0);
  double guaranteed_bytes() const { return guaranteed_bytes_; }

  size_t held_bytes() const;

 private:
  friend class MemoryAccount;

  bool fits(double demand);

  const double guaranteed_bytes_;
  const std::function<double()> read_free_bytes_;
  mutable std::mutex mutex_;  ///< Guards the rest, and every account.
  size_t held_bytes_ = 0;
  double free_bytes_ = 0;
  std::chrono::steady_clock::time_point free_bytes_expiry_;
};

/// The sum of one request's leases. The budget must outlive it.
class MemoryAccount {
 public:
  explicit MemoryAccount(RequestBudget& budget) : budget_(budget) {}
  MemoryAccount(const MemoryAccount&) = delete;
  MemoryAccount& operator=(const MemoryAccount&) = delete;
  /// After a large request, hands the allocator's free pages back to the system.
  ~MemoryAccount();

 private:
  friend class MemoryLease;

  bool try_add(size_t bytes);
  void remove(size_t bytes);

  RequestBudget& budget_;
  size_t bytes_ = 0;
  size_t peak_bytes_ = 0;
};

using SharedAccount = std::shared_ptr<MemoryAccount>;

/// Bytes that count against an account until this is destroyed. Without an account, every size is granted.
class MemoryLease {
 public:
  MemoryLease() = default;
  /// `purpose` is a string literal that completes the error message "no room for ...".
  MemoryLease(SharedAccount account, std::string_view purpose, size_t bytes = 0);
  MemoryLease(MemoryLease&& other) noexcept;
  MemoryLease& operator=(MemoryLease&& other) noexcept;
  ~MemoryLease();

  size_t bytes() const { return bytes_; }
  /// If the budget has no room, these two throw OverBudget and change nothing.
  void resize(size_t bytes);
  void grow(size_t bytes) { resize(bytes_ + bytes); }
  /// Takes over the bytes of a lease on the same account.
  void absorb(MemoryLease other);

 private:
  SharedAccount account_;
  std::string_view purpose_;
  size_t bytes_ = 0;
};

}  // namespace lowbit

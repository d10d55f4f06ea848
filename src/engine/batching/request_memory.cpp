#include "engine/batching/request_memory.h"

#include <algorithm>
#include <utility>

#include "base/memory_budget.h"

namespace lowbit {
namespace {

/// Half of what every memory check leaves spare for small allocations.
constexpr double kSpareForRequests = 8e6;
constexpr double kShareSetAside = 1.0 / 8;
constexpr double kMostSetAside = 256e6;
/// Reading the free memory takes several system calls, which is too slow for each token.
constexpr std::chrono::milliseconds kFreeBytesLifetime{50};
constexpr size_t kBytesWorthReturning = size_t{1} << 20;

}  // namespace

RequestBudget::RequestBudget(double guaranteed_bytes, std::function<double()> free_bytes)
    : guaranteed_bytes_(guaranteed_bytes), read_free_bytes_(std::move(free_bytes)) {}

std::unique_ptr<RequestBudget> RequestBudget::of_process(double unloaded_bytes) {
  os::keep_allocator_from_hoarding();
  const double share = std::clamp((available_memory() - unloaded_bytes) * kShareSetAside, 0.0, kMostSetAside);
  set_memory_aside(share);
  return std::make_unique<RequestBudget>(kSpareForRequests + share, available_memory);
}

size_t RequestBudget::held_bytes() const {
  const std::scoped_lock lock(mutex_);
  return held_bytes_;
}

/// A cached figure for free memory is safe for granting, since `demand` includes all that requests have taken since.
bool RequestBudget::fits(double demand) {
  if (demand <= guaranteed_bytes_) return true;
  const auto now = std::chrono::steady_clock::now();
  if (now >= free_bytes_expiry_ || demand > guaranteed_bytes_ + free_bytes_) {
    free_bytes_ = read_free_bytes_();
    free_bytes_expiry_ = now + kFreeBytesLifetime;
  }
  return demand <= guaranteed_bytes_ + free_bytes_;
}

MemoryAccount::~MemoryAccount() {
  if (peak_bytes_ >= kBytesWorthReturning) os::return_free_pages();
}

bool MemoryAccount::try_add(size_t bytes) {
  const std::scoped_lock lock(budget_.mutex_);
  if (!budget_.fits(static_cast<double>(budget_.held_bytes_ + bytes) + static_cast<double>(bytes_ + bytes) / 2)) {
    return false;
  }
  budget_.held_bytes_ += bytes;
  bytes_ += bytes;
  peak_bytes_ = std::max(peak_bytes_, bytes_);
  return true;
}

void MemoryAccount::remove(size_t bytes) {
  const std::scoped_lock lock(budget_.mutex_);
  budget_.held_bytes_ -= bytes;
  bytes_ -= bytes;
}

MemoryLease::MemoryLease(SharedAccount account, std::string_view purpose, size_t bytes)
    : account_(std::move(account)), purpose_(purpose) {
  resize(bytes);
}

MemoryLease::MemoryLease(MemoryLease&& other) noexcept
    : account_(std::move(other.account_)), purpose_(other.purpose_), bytes_(std::exchange(other.bytes_, 0)) {}

MemoryLease& MemoryLease::operator=(MemoryLease&& other) noexcept {
  MemoryLease taken(std::move(other));
  std::swap(account_, taken.account_);
  std::swap(purpose_, taken.purpose_);
  std::swap(bytes_, taken.bytes_);
  return *this;
}

MemoryLease::~MemoryLease() {
  if (account_ && bytes_ != 0) account_->remove(bytes_);
}

/// The message gives no figure that depends on other clients' requests.
void MemoryLease::resize(size_t bytes) {
  if (account_ && bytes < bytes_) account_->remove(bytes_ - bytes);
  if (account_ && bytes > bytes_ && !account_->try_add(bytes - bytes_)) {
    throw OverBudget(
        fmt::format("out of memory: the server has no room for {}; ask for less, or try again later", purpose_));
  }
  bytes_ = bytes;
}

void MemoryLease::absorb(MemoryLease other) {
  if (!account_) account_ = std::move(other.account_);
  bytes_ += std::exchange(other.bytes_, 0);
}

}  // namespace lowbit

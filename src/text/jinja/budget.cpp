#include "text/jinja/budget.h"

#include <algorithm>

#include "base/error.h"

namespace lowbit::jinja {
namespace {

constexpr size_t kAllocationOverhead = 16;
constexpr size_t kAllocatedBytesPerStep = 64;

thread_local Budget* active = nullptr;

}  // namespace

Budget::Budget(size_t steps, size_t bytes) : step_limit_(steps), byte_limit_(bytes) {
  active = this;
}

Budget::~Budget() {
  active = nullptr;
}

void Budget::spend(size_t steps) {
  if (!active) return;
  if (steps > active->step_limit_ - active->steps_)
    fail_on(ErrorCode::too_long, "", "it takes more than {} steps", active->step_limit_);
  active->steps_ += steps;
}

void Budget::acquire(size_t bytes) {
  if (!active) return;
  if (bytes + kAllocationOverhead > active->byte_limit_ - active->bytes_) {
    fail_on(ErrorCode::too_long, "", "it needs more than {} MB of memory", active->byte_limit_ >> 20);
  }
  spend(1 + bytes / kAllocatedBytesPerStep);
  active->bytes_ += bytes + kAllocationOverhead;
}

void Budget::release(size_t bytes) noexcept {
  if (active) active->bytes_ -= std::min(active->bytes_, bytes + kAllocationOverhead);
}

RecursionGuard::RecursionGuard(int& depth, int limit) : depth_(depth) {
  if (depth_ >= limit) fail("it nests or recurses more than {} levels deep", limit);
  ++depth_;
}

}  // namespace lowbit::jinja

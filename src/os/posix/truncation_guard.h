#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace lowbit::os {

/// Reading a mapped page that its file no longer has raises SIGBUS. Within a guarded mapping, such pages read as zeros
/// instead, and `has_lost_pages` tells the reader to discard its result.
/// The first guard installs a handler, which passes every other SIGBUS on to the handler before it.
class TruncationGuard {
 public:
  TruncationGuard() = default;
  /// `pages` starts at a page boundary, and stays mapped for as long as this lives.
  explicit TruncationGuard(std::span<std::byte> pages);

  bool has_lost_pages() const;

 private:
  struct Slot;
  struct Vacate {
    void operator()(Slot* slot) const;
  };

  std::unique_ptr<Slot, Vacate> slot_;
};

}  // namespace lowbit::os

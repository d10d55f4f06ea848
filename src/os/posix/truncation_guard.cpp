#include "os/posix/truncation_guard.h"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <mutex>

#include <sys/mman.h>
#include <unistd.h>

namespace lowbit::os {

/// The handler walks the list of slots without a lock, so a slot is reused and never freed.
struct TruncationGuard::Slot {
  static Slot* occupy(std::span<std::byte> pages) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    if (first == nullptr) install_handler();
    Slot* slot = first;
    while (slot != nullptr && slot->begin != nullptr) slot = slot->next;
    if (slot == nullptr) first = slot = new Slot{.next = first};
    slot->has_lost_pages = false;
    slot->size = pages.size();
    slot->begin = pages.data();
    return slot;
  }

  static void install_handler() {
    page_bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    struct sigaction action = {};
    action.sa_sigaction = on_bus_error;
    // Go's runtime, for one, needs handlers to run on the alternate stack.
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGBUS, &action, &previous_action);
  }

  static void on_bus_error(int number, siginfo_t* info, void* context) {
    const int interrupted_errno = errno;
    Slot* slot = first;
    while (slot != nullptr && !slot->replace_with_zeros(info->si_addr)) slot = slot->next;
    errno = interrupted_errno;
    if (slot != nullptr) return;

    if (previous_action.sa_handler == SIG_DFL || previous_action.sa_handler == SIG_IGN) {
      sigaction(number, &previous_action, nullptr);
      raise(number);
    } else if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
      previous_action.sa_sigaction(number, info, context);
    } else {
      previous_action.sa_handler(number);
    }
  }

  /// Replaces the pages from `address` to the end of the mapping. False if the address is not in this one.
  bool replace_with_zeros(const void* address) {
    std::byte* const pages = begin;
    const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(pages);
    if (pages == nullptr || offset >= size) return false;
    has_lost_pages = true;
    const size_t kept = offset - offset % page_bytes;
    return mmap(pages + kept, size - kept, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  }

  static inline std::atomic<Slot*> first = nullptr;
  static inline struct sigaction previous_action = {};
  static inline size_t page_bytes = 0;

  Slot* const next;
  /// Null while the slot is vacant.
  std::atomic<std::byte*> begin = nullptr;
  std::atomic<size_t> size = 0;
  std::atomic<bool> has_lost_pages = false;
};

TruncationGuard::TruncationGuard(std::span<std::byte> pages) : slot_(Slot::occupy(pages)) {}

bool TruncationGuard::has_lost_pages() const {
  return slot_ && slot_->has_lost_pages;
}

void TruncationGuard::Vacate::operator()(Slot* slot) const {
  slot->begin = nullptr;
}

}  // namespace lowbit::os

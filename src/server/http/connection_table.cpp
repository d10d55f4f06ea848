#include "server/http/connection_table.h"

#include <algorithm>

#include <sys/socket.h>

#include "base/memory_budget.h"

namespace lowbit {

void ConnectionTable::add(int socket) {
  const std::scoped_lock lock(mutex_);
  if (waiting_since_.size() >= capacity_) {
    const auto oldest = std::ranges::min_element(waiting_since_, {}, [](const auto& entry) { return entry.second; });
    if (oldest->second != kNotWaiting) {
      // The connection's thread then reads the end of the stream, and closes the socket.
      shutdown(oldest->first, SHUT_RDWR);
      waiting_since_.erase(oldest);
    }
  }
  waiting_since_[socket] = ++clock_;
  peak_size_ = std::max(peak_size_, waiting_since_.size());
}

void ConnectionTable::remove(int socket) {
  constexpr size_t kClosedWorthReturning = 32;
  {
    const std::scoped_lock lock(mutex_);
    waiting_since_.erase(socket);
    if (waiting_since_.size() + kClosedWorthReturning > peak_size_) return;
    peak_size_ = waiting_since_.size();
  }
  return_free_pages();
}

void ConnectionTable::set_waiting(int socket, bool is_waiting) {
  const std::scoped_lock lock(mutex_);
  const auto found = waiting_since_.find(socket);
  if (found != waiting_since_.end()) found->second = is_waiting ? ++clock_ : kNotWaiting;
}

ConnectionTable::Busy::Busy(ConnectionTable& table, int socket) : table_(table), socket_(socket) {
  table_.set_waiting(socket_, false);
}

ConnectionTable::Busy::~Busy() {
  table_.set_waiting(socket_, true);
}

}  // namespace lowbit

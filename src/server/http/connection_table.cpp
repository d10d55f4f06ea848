#include "server/http/connection_table.h"

#include <algorithm>

#include "os/memory.h"

namespace lowbit {

void ConnectionTable::add(TcpSocket& socket) {
  const std::scoped_lock lock(mutex_);
  if (waits_.size() >= capacity_) {
    const auto oldest = std::ranges::min_element(waits_, {}, [](const auto& entry) { return entry.second.since; });
    if (oldest->second.since != kNotWaiting) {
      abort_connection(*oldest->first);
      waits_.erase(oldest);
    }
  }
  waits_[&socket] = {Clock::now(), Clock::now()};
  peak_size_ = std::max(peak_size_, waits_.size());
}

void ConnectionTable::remove(TcpSocket& socket) {
  constexpr size_t kClosedWorthReturning = 32;
  {
    const std::scoped_lock lock(mutex_);
    waits_.erase(&socket);
    if (waits_.size() + kClosedWorthReturning > peak_size_) return;
    peak_size_ = waits_.size();
  }
  os::return_free_pages();
}

void ConnectionTable::note_progress(TcpSocket& socket) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = waits_.find(&socket); found != waits_.end()) found->second.last_progress = Clock::now();
}

void ConnectionTable::drop_stalled(std::chrono::seconds timeout) {
  const Clock::time_point limit = Clock::now() - timeout;
  const std::scoped_lock lock(mutex_);
  for (const auto& [socket, wait] : waits_) {
    if (wait.last_progress < limit) abort_connection(*socket);
  }
}

void ConnectionTable::drop_all() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [socket, wait] : waits_) abort_connection(*socket);
}

void ConnectionTable::set_waiting_since(TcpSocket& socket, Clock::time_point time) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = waits_.find(&socket); found != waits_.end()) found->second = {time, time};
}

ConnectionTable::Busy::Busy(ConnectionTable& table, TcpSocket& socket) : table_(table), socket_(socket) {
  table_.set_waiting_since(socket_, kNotWaiting);
}

ConnectionTable::Busy::~Busy() {
  table_.set_waiting_since(socket_, Clock::now());
}

}  // namespace lowbit

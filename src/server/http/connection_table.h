#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <mutex>

#include "server/http/sockets.h"

namespace lowbit {

/// The open connections. When there are too many it breaks off the one that has waited longest for its client to send
/// or read, so that idle and slow clients cannot keep others out. Thread-safe.
class ConnectionTable {
 public:
  explicit ConnectionTable(size_t capacity) : capacity_(capacity) {}

  void add(TcpSocket& socket);
  /// Call before the socket is closed.
  void remove(TcpSocket& socket);

  /// Notes that the client has sent or taken some bytes.
  void note_progress(TcpSocket& socket);
  /// Breaks off the connections whose clients have kept the server waiting for so long without progress.
  void drop_stalled(std::chrono::seconds timeout);
  void drop_all();

  /// While a Busy lives, the client is waiting for the server, so its connection is neither evicted nor stalled.
  class Busy {
   public:
    Busy(ConnectionTable& table, TcpSocket& socket);
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy();

   private:
    ConnectionTable& table_;
    TcpSocket& socket_;
  };

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point kNotWaiting = Clock::time_point::max();

  struct Wait {
    Clock::time_point since;
    Clock::time_point last_progress;
  };

  void set_waiting_since(TcpSocket& socket, Clock::time_point time);

  const size_t capacity_;
  std::mutex mutex_;
  std::map<TcpSocket*, Wait> waits_;
  size_t peak_size_ = 0;  ///< The most connections since free pages were last returned to the system.
};

}  // namespace lowbit

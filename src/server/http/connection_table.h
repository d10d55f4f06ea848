#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

namespace lowbit {

/// The open connections, by socket. When there are too many it shuts down the one that has waited longest for its
/// client to send or read, so that idle and slow clients cannot keep others out. Thread-safe.
class ConnectionTable {
 public:
  explicit ConnectionTable(size_t capacity) : capacity_(capacity) {}

  void add(int socket);
  /// Call before the socket is closed.
  void remove(int socket);

  /// While a Busy lives, the client is waiting for the server, so its connection is not evicted.
  class Busy {
   public:
    Busy(ConnectionTable& table, int socket);
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy();

   private:
    ConnectionTable& table_;
    const int socket_;
  };

 private:
  static constexpr uint64_t kNotWaiting = UINT64_MAX;

  void set_waiting(int socket, bool is_waiting);

  const size_t capacity_;
  std::mutex mutex_;
  std::map<int, uint64_t> waiting_since_;  ///< By socket: a value of `clock_`, or kNotWaiting.
  uint64_t clock_ = 0;
  size_t peak_size_ = 0;  ///< The most connections since free pages were last returned to the system.
};

}  // namespace lowbit

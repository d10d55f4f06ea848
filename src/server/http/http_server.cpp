#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/memory_budget.h"
#include "os/process.h"
#include "server/deep_thread.h"
#include "server/http/http_connection.h"

namespace lowbit {
namespace {

/// File descriptors reserved for the model, the standard streams, and what else the process reads.
constexpr size_t kSpareDescriptors = 64;

/// How many extra connections fit in a quarter of the free memory, each with a stack, a buffer and its headers.
size_t spare_connections() {
  constexpr double kBytesPerConnection = 100'000;
  return static_cast<size_t>(std::clamp(available_memory() / 4 / kBytesPerConnection, 32.0, 512.0));
}

/// Returns how many of the sockets may be open at once.
size_t make_room_for_sockets(size_t wanted) {
  const size_t allowed = os::allow_open_files(wanted + kSpareDescriptors);
  return allowed - std::min(kSpareDescriptors, allowed / 2);
}

}  // namespace

/// Accepts connections on a thread of its own, and gives each another.
class HttpServer::Daemon {
 public:
  Daemon(HttpListener listener, HttpHandlers handlers, RequestBudget& budget)
      : listener_(std::move(listener.socket_)),
        most_sockets_(make_room_for_sockets(2 * (listener.options_.busy_connections + spare_connections()))),
        service_{listener.options_, std::move(handlers), budget, ConnectionTable(most_sockets_ / 2)} {
    accept_next();
    watch_for_stalls();
    thread_ = std::thread([this] { listener_->events.run(); });
  }

  ~Daemon() {
    listener_->events.stop();
    thread_.join();
    std::unique_lock lock(mutex_);
    do {
      service_.connections.drop_all();
    } while (!has_closed_.wait_for(lock, kPause, [this] { return open_sockets_ == 0; }));
  }

  void stop_accepting() {
    asio::post(listener_->events, [this] {
      boost::system::error_code ignored;
      std::ignore = listener_->acceptor.close(ignored);
    });
  }

  bool wait_until_idle(std::chrono::milliseconds timeout) const {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    while (service_.open_requests > 0 && std::chrono::steady_clock::now() < deadline)
      std::this_thread::sleep_for(kPause);
    return service_.open_requests == 0;
  }

 private:
  static constexpr std::chrono::milliseconds kPause{5};

  void accept_next() {
    listener_->acceptor.async_accept([this](const boost::system::error_code& error, TcpSocket socket) {
      if (!listener_->acceptor.is_open()) return;
      // An error means that descriptors or memory have run out, which takes time to mend.
      if (error) std::this_thread::sleep_for(kPause);
      if (!error) start_serving(std::move(socket));
      accept_next();
    });
  }

  void watch_for_stalls() {
    timer_.expires_after(std::chrono::seconds(1));
    timer_.async_wait([this](const boost::system::error_code& /*error*/) {
      service_.connections.drop_stalled(service_.options.idle_timeout);
      watch_for_stalls();
    });
  }

  /// A connection for which there is no socket, thread or memory is closed.
  void start_serving(TcpSocket accepted) {
    const std::scoped_lock lock(mutex_);
    if (open_sockets_ >= most_sockets_) return;
    std::unique_ptr<TcpSocket> socket;
    try {
      socket = std::make_unique<TcpSocket>(std::move(accepted));
      service_.connections.add(*socket);
      os::start_thread(kDeepStackBytes, [this, owned = socket.get()] { serve(std::unique_ptr<TcpSocket>(owned)); });
      std::ignore = socket.release();
      ++open_sockets_;
    } catch (const std::exception&) {
      if (socket) service_.connections.remove(*socket);
    }
  }

  void serve(std::unique_ptr<TcpSocket> socket) {
    try {
      serve_connection(service_, *socket);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a broken connection can only be closed.
    }
    service_.connections.remove(*socket);
    socket.reset();
    const std::scoped_lock lock(mutex_);
    if (--open_sockets_ == 0) has_closed_.notify_all();
  }

  const std::unique_ptr<HttpListener::Socket> listener_;
  /// Twice the table's capacity, since a connection that is broken off keeps its socket until its thread has ended.
  const size_t most_sockets_;
  HttpService service_;
  asio::steady_timer timer_{listener_->events};
  std::mutex mutex_;
  std::condition_variable has_closed_;
  size_t open_sockets_ = 0;
  std::thread thread_;
};

HttpServer::HttpServer(HttpListener listener, HttpHandlers handlers, RequestBudget& budget)
    : daemon_(std::make_unique<Daemon>(std::move(listener), std::move(handlers), budget)) {}

HttpServer::~HttpServer() = default;

void HttpServer::stop_accepting() {
  daemon_->stop_accepting();
}

bool HttpServer::wait_until_idle(std::chrono::milliseconds timeout) {
  return daemon_->wait_until_idle(timeout);
}

}  // namespace lowbit

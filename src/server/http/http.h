#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/batching/request_memory.h"

// HTTP/1.1, over Boost.Beast, which only this folder sees. Each connection has a thread, so a handler may block.
namespace lowbit {

struct HttpRequest {
  /// A header's value by its lower-case name; empty if it is absent.
  std::string_view header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }

  void drop_body() {
    std::string().swap(body);
    body_memory = {};
  }

  SharedAccount account;  ///< Is charged for all the memory that the request uses.
  std::string method;
  std::string path;
  std::map<std::string, std::string> headers;
  std::string body;
  MemoryLease body_memory;
  bool is_too_large = false;  ///< If true, `body` is empty.
  std::string memory_error;   ///< Set if the memory budget had no room for the body, which is then empty.
  /// Whether the client has hung up. The handler's thread may call it until the response is sent.
  std::function<bool()> is_abandoned;
  bool is_from_loopback = false;
  /// What a handler adds to the request's line in the log. It is never the client's own text.
  std::string log_note;
};

struct HttpResponse {
  int status = 200;
  std::string content_type{};
  std::string body{};
  std::vector<std::pair<std::string, std::string>> headers{};
  /// If set, yields the pieces that follow `body`, each sent immediately, and then nullopt.
  std::function<std::optional<std::string>()> stream{};
};

struct HttpOptions {
  std::string host = "127.0.0.1";
  uint16_t port = 8080;  ///< 0 takes any that is free.
  size_t most_body_bytes = 16'000'000;
  /// How many requests the handlers may work on at once. Up to 512 more connections are kept, as memory allows. Past
  /// that, a new one replaces the one that has waited longest for its client.
  unsigned busy_connections = 0;
  std::chrono::seconds idle_timeout{60};
};

/// A bound socket. Connections wait there until a server takes it.
class HttpListener {
 public:
  explicit HttpListener(HttpOptions options);
  HttpListener(HttpListener&& other) noexcept;
  HttpListener& operator=(HttpListener&&) = delete;
  ~HttpListener();

  std::string url() const;
  bool is_loopback() const;

 private:
  friend class HttpServer;
  struct Socket;

  HttpOptions options_;
  std::unique_ptr<Socket> socket_;
};

struct HttpHandlers {
  /// Called with only the headers. If it returns false, the body is discarded.
  std::function<bool(const HttpRequest&)> wants_body;
  std::function<HttpResponse(HttpRequest&)> respond;
  /// Called when a response has been sent, or its client has left.
  std::function<void(const HttpRequest&, int status, double seconds)> on_done;
};

class HttpServer {
 public:
  /// The budget must outlive it.
  HttpServer(HttpListener listener, HttpHandlers handlers, RequestBudget& budget);
  /// Closes every connection, once its handler has returned.
  ~HttpServer();

  void stop_accepting();
  /// Waits until every request has been answered in full. False on timeout.
  bool wait_until_idle(std::chrono::milliseconds timeout);

 private:
  class Daemon;
  std::unique_ptr<Daemon> daemon_;
};

}  // namespace lowbit

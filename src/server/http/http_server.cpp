#include <algorithm>
#include <cerrno>
#include <charconv>
#include <condition_variable>
#include <mutex>

#include <microhttpd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/memory_budget.h"
#include "base/names.h"
#include "base/stopwatch.h"
#include "server/http/connection_table.h"
#include "server/http/http.h"

namespace lowbit {
namespace {

/// Most clients read no response until they have sent everything, so up to this much of an unwanted body is drained.
constexpr size_t kMostDiscardedBytes = 256'000'000;
constexpr size_t kStreamBlockBytes = 16384;
/// Responses up to this size are not charged to the memory budget, so that an error can always be sent.
constexpr size_t kUnleasedResponseBytes = 131072;
/// File descriptors reserved for the model, the standard streams, and reads of /proc and /sys.
constexpr rlim_t kSpareDescriptors = 64;

/// One request, from its headers to the last byte of its response.
struct HttpExchange {
  ConnectionTable& connections;
  const int socket;
  HttpRequest request{};
  const Stopwatch stopwatch{};
  int status = 0;  ///< 0 until there is a response.
  bool wants_body = false;
  size_t discarded_bytes = 0;
  MemoryLease response_memory{};
  std::function<std::optional<std::string>()> stream{};
  std::string piece{};
  size_t sent_of_piece = 0;
};

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/// How many extra connections fit in a quarter of the free memory, each with a stack, a buffer and its headers.
unsigned spare_connections() {
  constexpr double kBytesPerConnection = 100'000;
  return static_cast<unsigned>(std::clamp(available_memory() / 4 / kBytesPerConnection, 32.0, 512.0));
}

/// Raises the soft limit on open files as far as is needed and allowed. Returns how many of the sockets then fit.
unsigned make_room_for_sockets(unsigned wanted) {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return wanted;
  const rlim_t needed = wanted + kSpareDescriptors;
  if (limit.rlim_cur < needed) {
    const rlimit raised{std::min(needed, limit.rlim_max), limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  }
  if (limit.rlim_cur >= needed) return wanted;
  return static_cast<unsigned>(limit.rlim_cur - std::min(kSpareDescriptors, limit.rlim_cur / 2));
}

bool has_hung_up(int socket) {
  char byte = 0;
  const ssize_t received = recv(socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
  return received == 0 || (received < 0 && errno != EAGAIN && errno != EINTR);
}

MHD_Result collect_header(void* request, MHD_ValueKind /*kind*/, const char* key, const char* value) {
  static_cast<HttpRequest*>(request)->headers[lower_case(key)] = value != nullptr ? value : "";
  return MHD_YES;
}

size_t declared_length(const HttpRequest& request) {
  const std::string_view text = request.header("content-length");
  size_t length = 0;
  std::from_chars(text.data(), text.data() + text.size(), length);
  return length;
}

/// False if the budget has no room. Memory is charged for the bytes received, not for the Content-Length.
bool append_to_body(HttpRequest& request, std::string_view data) {
  try {
    // A string holds both its old and its new buffer while it grows.
    request.body_memory.resize(2 * (request.body.size() + data.size()));
  } catch (const OverBudget& error) {
    request.memory_error = error.what();
    return false;
  }
  request.body += data;
  return true;
}

ssize_t read_stream(void* state, uint64_t /*offset*/, char* buffer, size_t room) noexcept {
  auto& exchange = *static_cast<HttpExchange*>(state);
  try {
    const ConnectionTable::Busy busy(exchange.connections, exchange.socket);
    while (exchange.sent_of_piece == exchange.piece.size()) {
      std::optional<std::string> piece = exchange.stream();
      if (!piece) return MHD_CONTENT_READER_END_OF_STREAM;
      exchange.piece = std::move(*piece);
      exchange.sent_of_piece = 0;
    }
    const size_t copied = exchange.piece.copy(buffer, room, exchange.sent_of_piece);
    exchange.sent_of_piece += copied;
    return static_cast<ssize_t>(copied);
  } catch (...) {
    return MHD_CONTENT_READER_END_WITH_ERROR;
  }
}

MHD_Result send_response(MHD_Connection* connection, HttpExchange& exchange, HttpResponse response) {
  if (response.body.size() > kUnleasedResponseBytes && !response.stream) {
    exchange.response_memory = MemoryLease(exchange.request.account, "the response", response.body.size());
  }
  exchange.stream = std::move(response.stream);
  if (exchange.stream) exchange.piece.swap(response.body);
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> queued(
      exchange.stream
          ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, kStreamBlockBytes, read_stream, &exchange, nullptr)
          : MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!queued) return MHD_NO;
  if (!response.content_type.empty()) response.headers.emplace_back("Content-Type", response.content_type);
  for (const auto& [name, value] : response.headers) MHD_add_response_header(queued.get(), name.c_str(), value.c_str());
  return MHD_queue_response(connection, response.status, queued.get());
}

}  // namespace

class HttpServer::Daemon {
 public:
  Daemon(HttpListener listener, HttpHandlers handlers, RequestBudget& budget)
      : listener_(std::move(listener)),
        options_(listener_.options_),
        handlers_(std::move(handlers)),
        budget_(budget),
        most_sockets_(make_room_for_sockets(2 * (options_.busy_connections + spare_connections()))),
        connections_(most_sockets_ / 2) {
    daemon_ = MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr,
                               nullptr, on_data, this,                             //
                               MHD_OPTION_LISTEN_SOCKET, listener_.socket_,        //
                               MHD_OPTION_CONNECTION_LIMIT, most_sockets_,         //
                               MHD_OPTION_NOTIFY_CONNECTION, on_connection, this,  //
                               MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds(),      //
                               MHD_OPTION_NOTIFY_COMPLETED, on_completed, this, MHD_OPTION_END);
    if (daemon_ == nullptr) fail("cannot start the HTTP server on {}", listener_.url());
  }

  ~Daemon() {
    stop_accepting();
    MHD_stop_daemon(daemon_);
  }

  /// Also takes the socket back from libmicrohttpd, for the listener to close.
  void stop_accepting() {
    if (MHD_quiesce_daemon(daemon_) != MHD_INVALID_SOCKET) shutdown(listener_.socket_, SHUT_RDWR);
  }

  bool wait_until_idle(std::chrono::milliseconds timeout) {
    std::unique_lock lock(mutex_);
    return is_idle_.wait_for(lock, timeout, [&] { return exchanges_ == 0; });
  }

 private:
  static void on_connection(void* self, MHD_Connection* connection, void** /*state*/,
                            MHD_ConnectionNotificationCode code) noexcept {
    ConnectionTable& connections = static_cast<Daemon*>(self)->connections_;
    try {
      if (code == MHD_CONNECTION_NOTIFY_STARTED) return connections.add(socket_of(connection));
      connections.remove(socket_of(connection));
    } catch (...) {
      shutdown(socket_of(connection), SHUT_RDWR);
    }
  }

  /// Called with the headers, with each piece of the body, and once more at its end.
  static MHD_Result on_data(void* self, MHD_Connection* connection, const char* path, const char* method,
                            const char* /*version*/, const char* data, size_t* size, void** state) noexcept {
    auto& daemon = *static_cast<Daemon*>(self);
    try {
      if (*state == nullptr) return daemon.begin(connection, method, path, daemon.open_exchange(connection, *state));
      auto& exchange = *static_cast<HttpExchange*>(*state);
      if (*size != 0) return daemon.receive(exchange, {data, std::exchange(*size, 0)});
      return daemon.respond(connection, exchange);
    } catch (...) {
      return MHD_NO;
    }
  }

  static void on_completed(void* self, MHD_Connection* /*connection*/, void** state,
                           MHD_RequestTerminationCode /*cause*/) noexcept {
    if (*state == nullptr) return;
    auto& daemon = *static_cast<Daemon*>(self);
    daemon.close_exchange(std::unique_ptr<HttpExchange>(static_cast<HttpExchange*>(std::exchange(*state, nullptr))));
    const std::scoped_lock lock(daemon.mutex_);
    if (--daemon.exchanges_ == 0) daemon.is_idle_.notify_all();
  }

  HttpExchange& open_exchange(MHD_Connection* connection, void*& state) {
    state = new HttpExchange{connections_, socket_of(connection)};
    const std::scoped_lock lock(mutex_);
    ++exchanges_;
    return *static_cast<HttpExchange*>(state);
  }

  void close_exchange(std::unique_ptr<HttpExchange> exchange) const noexcept try {
    exchange->stream = nullptr;
    if (exchange->status != 0) handlers_.on_done(exchange->request, exchange->status, exchange->stopwatch.seconds());
  } catch (...) {
    return;  // A log that cannot be written is no reason to stop serving.
  }

  MHD_Result begin(MHD_Connection* connection, const char* method, const char* path, HttpExchange& exchange) const {
    HttpRequest& request = exchange.request;
    request.method = method;
    request.path = path;
    MHD_get_connection_values(connection, MHD_HEADER_KIND, collect_header, &request);
    request.account = std::make_shared<MemoryAccount>(budget_);
    request.body_memory = MemoryLease(request.account, "the request's body");
    request.is_abandoned = [socket = exchange.socket] { return has_hung_up(socket); };
    request.is_from_loopback =
        is_loopback_address(*MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    const size_t length = declared_length(request);
    request.is_too_large = length > options_.most_body_bytes;
    exchange.wants_body = !request.is_too_large && handlers_.wants_body(request);
    const bool answers_at_once = length > kMostDiscardedBytes || !request.header("expect").empty();
    return !exchange.wants_body && answers_at_once ? respond(connection, exchange) : MHD_YES;
  }

  MHD_Result receive(HttpExchange& exchange, std::string_view data) const {
    HttpRequest& request = exchange.request;
    if (exchange.wants_body) {
      request.is_too_large = request.body.size() + data.size() > options_.most_body_bytes;
      exchange.wants_body = !request.is_too_large && append_to_body(request, data);
    }
    if (!exchange.wants_body) {
      request.drop_body();
      exchange.discarded_bytes += data.size();
    }
    return exchange.discarded_bytes > kMostDiscardedBytes ? MHD_NO : MHD_YES;
  }

  MHD_Result respond(MHD_Connection* connection, HttpExchange& exchange) const {
    const ConnectionTable::Busy busy(exchange.connections, exchange.socket);
    // Time spent in the handler must not count toward the client's idle timeout.
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    HttpResponse response = handlers_.respond(exchange.request);
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, idle_seconds());
    exchange.status = response.status;
    return send_response(connection, exchange, std::move(response));
  }

  unsigned idle_seconds() const { return static_cast<unsigned>(options_.idle_timeout.count()); }

  HttpListener listener_;
  const HttpOptions& options_;
  const HttpHandlers handlers_;
  RequestBudget& budget_;
  /// Twice the table's capacity, since a connection that is shut down keeps its socket until its thread has ended.
  const unsigned most_sockets_;
  ConnectionTable connections_;
  std::mutex mutex_;
  std::condition_variable is_idle_;
  size_t exchanges_ = 0;
  MHD_Daemon* daemon_ = nullptr;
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

#include "server/http/http_connection.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/read.hpp>

#include "base/error.h"
#include "base/names.h"
#include "base/percent_encoding.h"
#include "base/stopwatch.h"

namespace lowbit {
namespace {

namespace http = boost::beast::http;
using RequestParser = http::request_parser<http::buffer_body>;

constexpr size_t kMostHeaderBytes = 32768;
/// Most clients read no response until they have sent everything, so up to this much of an unwanted body is drained.
constexpr size_t kMostDiscardedBytes = 256'000'000;
/// Bodies move in pieces of this size, and each counts as the client's progress.
constexpr size_t kTransferBytes = 16384;
/// Responses up to this size are not charged to the memory budget, so that an error can always be sent.
constexpr size_t kUnleasedResponseBytes = 131072;

std::string_view view_of(boost::beast::string_view text) {
  return {text.data(), text.size()};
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

std::string status_line(int status) {
  return fmt::format("HTTP/1.1 {} {}\r\n", status, view_of(http::obsolete_reason(http::int_to_status(status))));
}

/// One request, from its headers to the last byte of its response.
class HttpExchange {
 public:
  HttpExchange(HttpService& service, TcpSocket& socket, boost::beast::flat_buffer& unparsed)
      : service_(service), socket_(socket), unparsed_(unparsed) {
    parser_.header_limit(kMostHeaderBytes);
    parser_.body_limit(UINT64_MAX);
  }

  ~HttpExchange() {
    if (is_open_) --service_.open_requests;
  }

  /// Returns whether the connection can take another request.
  bool run() {
    while (!parser_.is_header_done()) {
      if (!parse_more()) return false;
    }
    // Beast ignores a Transfer-Encoding other than chunked, and would read the body as the next request.
    if (!parser_.chunked() && parser_.get().count(http::field::transfer_encoding) > 0) {
      refuse(400);
      return false;
    }
    const Stopwatch stopwatch;
    begin();
    if (!read_body()) return false;
    HttpResponse response = respond();
    const int status = response.status;
    const bool keeps_alive = parser_.is_done() && parser_.keep_alive() && (!response.stream || has_chunks());
    std::exception_ptr failure;
    try {
      send_response(std::move(response), keeps_alive);
    } catch (...) {
      failure = std::current_exception();
    }
    service_.handlers.on_done(request_, status, stopwatch.seconds());
    if (failure) std::rethrow_exception(failure);
    return keeps_alive;
  }

 private:
  /// False if the client has left, or has sent what is not HTTP, which it is told.
  bool parse_more() {
    boost::system::error_code error;
    http::read_some(socket_, unparsed_, parser_, error);
    service_.connections.note_progress(socket_);
    if (!error || error == http::error::need_buffer) return true;
    const bool is_malformed = error.category() == make_error_code(http::error::bad_method).category() &&
                              error != http::error::end_of_stream && error != http::error::partial_message;
    if (is_malformed) refuse(error == http::error::header_limit ? 431 : 400);
    return false;
  }

  void refuse(int status) { send(status_line(status) + "Content-Length: 0\r\nConnection: close\r\n\r\n"); }

  void begin() {
    is_open_ = true;
    ++service_.open_requests;
    request_.method = view_of(parser_.get().method_string());
    const std::string_view target = view_of(parser_.get().target());
    request_.path = percent_decoded(target.substr(0, target.find('?')));
    for (const auto& field : parser_.get())
      request_.headers[lower_case(view_of(field.name_string()))] = view_of(field.value());
    request_.account = std::make_shared<MemoryAccount>(service_.budget);
    request_.body_memory = MemoryLease(request_.account, "the request's body");
    request_.is_abandoned = [this] { return has_hung_up(); };
    request_.is_from_loopback = is_loopback_address(socket_.remote_endpoint().address());
  }

  /// False if there can be no response. An unwanted body is left unread if the client waits for 100 Continue.
  bool read_body() {
    const uint64_t length = parser_.content_length().value_or(0);
    request_.is_too_large = length > service_.options.most_body_bytes;
    bool wants_body = !request_.is_too_large && service_.handlers.wants_body(request_);
    const bool expects_continue = is_http_1_1() && lower_case(request_.header("expect")) == "100-continue";
    if (parser_.is_done() || (!wants_body && (expects_continue || length > kMostDiscardedBytes))) return true;
    if (expects_continue) send(status_line(100) + "\r\n");

    std::string piece(kTransferBytes, '\0');
    // Beast reads from the socket no more than this buffer has room for.
    unparsed_.reserve(kTransferBytes);
    for (size_t discarded = 0; !parser_.is_done();) {
      parser_.get().body().data = piece.data();
      parser_.get().body().size = piece.size();
      if (!parse_more()) return false;
      const std::string_view data(piece.data(), piece.size() - parser_.get().body().size);
      if (wants_body) {
        request_.is_too_large = request_.body.size() + data.size() > service_.options.most_body_bytes;
        wants_body = !request_.is_too_large && append_to_body(request_, data);
      }
      if (wants_body) continue;
      request_.drop_body();
      discarded += data.size();
      if (discarded > kMostDiscardedBytes) return false;
    }
    return true;
  }

  HttpResponse respond() {
    const ConnectionTable::Busy busy(service_.connections, socket_);
    return service_.handlers.respond(request_);
  }

  bool is_http_1_1() const { return parser_.get().version() >= 11; }
  /// In HTTP/1.0, a stream ends with its connection.
  bool has_chunks() const { return is_http_1_1(); }

  void send_response(HttpResponse response, bool keeps_alive) {
    const bool is_leased = response.body.size() > kUnleasedResponseBytes && !response.stream;
    const MemoryLease memory(request_.account, "the response", is_leased ? response.body.size() : 0);
    std::string head = status_line(response.status);
    const auto add = [&](std::string_view name, const auto& value) { head += fmt::format("{}: {}\r\n", name, value); };
    for (const auto& [name, value] : response.headers) add(name, value);
    if (!response.content_type.empty()) add("Content-Type", response.content_type);
    if (response.stream && has_chunks()) add("Transfer-Encoding", "chunked");
    if (!response.stream && response.status != 204) add("Content-Length", response.body.size());
    add("Connection", keeps_alive ? "keep-alive" : "close");
    send(head + "\r\n");
    if (request_.method == "HEAD") return;
    if (!response.stream) return send(response.body);

    for (std::optional<std::string> piece = std::move(response.body); piece; piece = next_piece(response)) {
      if (!piece->empty()) send(has_chunks() ? fmt::format("{:x}\r\n{}\r\n", piece->size(), *piece) : *piece);
    }
    if (has_chunks()) send("0\r\n\r\n");
  }

  std::optional<std::string> next_piece(const HttpResponse& response) {
    const ConnectionTable::Busy busy(service_.connections, socket_);
    return response.stream();
  }

  void send(std::string_view bytes) {
    while (!bytes.empty()) {
      bytes.remove_prefix(asio::write(socket_, asio::buffer(bytes.data(), std::min(bytes.size(), kTransferBytes))));
      service_.connections.note_progress(socket_);
    }
  }

  bool has_hung_up() {
    char byte = 0;
    boost::system::error_code error;
    boost::system::error_code ignored;
    if (socket_.non_blocking(true, error)) return true;
    socket_.receive(asio::buffer(&byte, 1), TcpSocket::message_peek, error);
    std::ignore = socket_.non_blocking(false, ignored);
    return error && error != asio::error::would_block && error != asio::error::interrupted;
  }

  HttpService& service_;
  TcpSocket& socket_;
  boost::beast::flat_buffer& unparsed_;
  RequestParser parser_;
  HttpRequest request_;
  bool is_open_ = false;
};

}  // namespace

void serve_connection(HttpService& service, TcpSocket& socket) {
  socket.set_option(asio::ip::tcp::no_delay(true));
  boost::beast::flat_buffer unparsed(kMostHeaderBytes + kTransferBytes);
  while (HttpExchange(service, socket, unparsed).run()) {
    if (unparsed.size() == 0) unparsed.shrink_to_fit();
  }
  // Closing a socket with unread bytes resets it, and the client could then lose the response.
  socket.shutdown(TcpSocket::shutdown_send);
  std::array<char, 4096> rest{};
  for (size_t read = 0; read < kMostHeaderBytes * 32;) read += socket.read_some(asio::buffer(rest));
}

}  // namespace lowbit

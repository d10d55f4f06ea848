#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "os/process.h"
#include "server/http/sockets.h"

namespace lowbit {
namespace {

constexpr uint16_t kOllamaPort = 11434;

boost::system::error_code listen_at(asio::ip::tcp::acceptor& acceptor, const asio::ip::tcp::endpoint& address) {
  boost::system::error_code error;
  std::ignore = acceptor.close(error);
  if (acceptor.open(address.protocol(), error)) return error;
  if (os::needs_address_reuse()) acceptor.set_option(asio::socket_base::reuse_address(true));
  if (!acceptor.bind(address, error)) std::ignore = acceptor.listen(asio::socket_base::max_listen_connections, error);
  return error;
}

}  // namespace

HttpListener::HttpListener(HttpOptions options) : options_(std::move(options)), socket_(std::make_unique<Socket>()) {
  using Resolver = asio::ip::tcp::resolver;
  // To the resolver, no name would mean this machine.
  boost::system::error_code error = asio::error::host_not_found;
  const auto addresses = options_.host.empty() ? Resolver::results_type()
                                               : Resolver(socket_->events)
                                                     .resolve(options_.host, std::to_string(options_.port),
                                                              Resolver::numeric_service, error);
  if (error)
    fail("cannot listen on '{}': {}; give --host an address such as 127.0.0.1", options_.host, error.message());
  for (const auto& address : addresses) {
    error = listen_at(socket_->acceptor, address.endpoint());
    if (!error) break;
  }
  if (error == asio::error::address_in_use && options_.port == kOllamaPort)
    fail("cannot listen on {}: {}; if Ollama is running, stop it or try another --port", url(), error.message());
  if (error) fail("cannot listen on {}: {}; try another --host or --port", url(), error.message());
  const asio::ip::tcp::endpoint bound = socket_->acceptor.local_endpoint();
  options_.port = bound.port();
  socket_->is_loopback = is_loopback_address(bound.address());
}

HttpListener::HttpListener(HttpListener&& other) noexcept = default;

HttpListener::~HttpListener() = default;

std::string HttpListener::url() const {
  const bool is_v6 = options_.host.find(':') != std::string::npos;
  return fmt::format("http://{}:{}", is_v6 ? '[' + options_.host + ']' : options_.host, options_.port);
}

bool HttpListener::is_loopback() const {
  return socket_->is_loopback;
}

}  // namespace lowbit

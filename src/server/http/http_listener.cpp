#include <cerrno>
#include <cstring>

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "server/http/http.h"

namespace lowbit {
namespace {

/// A listening socket, or -1 with errno set.
int listen_at(const addrinfo& address) {
  const int descriptor = socket(address.ai_family, address.ai_socktype, address.ai_protocol);
  if (descriptor < 0) return -1;
  const int yes = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (bind(descriptor, address.ai_addr, address.ai_addrlen) == 0 && listen(descriptor, SOMAXCONN) == 0) {
    return descriptor;
  }
  const int cause = errno;
  close(descriptor);
  errno = cause;
  return -1;
}

}  // namespace

bool is_loopback_address(const sockaddr& address) {
  constexpr uint8_t kLoopbackNetwork = 127;
  if (address.sa_family == AF_INET) {
    return ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr) >> 24 == kLoopbackNetwork;
  }
  const in6_addr& v6 = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&v6) || (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == kLoopbackNetwork);
}

HttpListener::HttpListener(HttpOptions options) : options_(std::move(options)) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(options_.host.c_str(), std::to_string(options_.port).c_str(), &hints, &found)) {
    fail("cannot listen on '{}': {}; give --host an address such as 127.0.0.1", options_.host, gai_strerror(status));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);
  for (; found != nullptr && socket_ < 0; found = found->ai_next) socket_ = listen_at(*found);
  if (socket_ < 0) fail("cannot listen on {}: {}; try another --host or --port", url(), std::strerror(errno));

  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } bound{};
  socklen_t size = sizeof bound;
  getsockname(socket_, &bound.any, &size);
  const bool is_v4 = bound.any.sa_family == AF_INET;
  options_.port = ntohs(is_v4 ? bound.v4.sin_port : bound.v6.sin6_port);
  is_loopback_ = is_loopback_address(bound.any);
}

HttpListener::HttpListener(HttpListener&& other) noexcept
    : options_(std::move(other.options_)),
      socket_(std::exchange(other.socket_, -1)),
      is_loopback_(other.is_loopback_) {}

HttpListener::~HttpListener() {
  if (socket_ >= 0) close(socket_);
}

std::string HttpListener::url() const {
  const bool is_v6 = options_.host.find(':') != std::string::npos;
  return fmt::format("http://{}:{}", is_v6 ? '[' + options_.host + ']' : options_.host, options_.port);
}

}  // namespace lowbit

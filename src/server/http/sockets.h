#pragma once

#include <tuple>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "server/http/http.h"

namespace lowbit {

namespace asio = boost::asio;
using TcpSocket = asio::ip::tcp::socket;

struct HttpListener::Socket {
  asio::io_context events;
  asio::ip::tcp::acceptor acceptor{events};
  bool is_loopback = false;
};

/// An IPv4 client of an IPv6 socket has a mapped address.
inline bool is_loopback_address(const asio::ip::address& address) {
  const bool is_mapped = address.is_v6() && address.to_v6().is_v4_mapped();
  return is_mapped ? asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).is_loopback()
                   : address.is_loopback();
}

/// Makes another thread's read or write fail at once. On Windows, shutting down alone would not wake it.
inline void abort_connection(TcpSocket& socket) {
  boost::system::error_code ignored;
  std::ignore = socket.shutdown(TcpSocket::shutdown_both, ignored);
  std::ignore = socket.cancel(ignored);
}

}  // namespace lowbit

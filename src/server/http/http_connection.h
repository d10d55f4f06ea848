#pragma once

#include <atomic>
#include <cstddef>

#include "server/http/connection_table.h"

namespace lowbit {

/// What all of a server's connections share.
struct HttpService {
  const HttpOptions options;
  const HttpHandlers handlers;
  RequestBudget& budget;
  ConnectionTable connections;
  /// The requests between their headers and the last byte of their response.
  std::atomic<size_t> open_requests = 0;
};

/// Answers the requests of one connection in turn, until either side ends it. It throws if the connection breaks.
void serve_connection(HttpService& service, TcpSocket& socket);

}  // namespace lowbit

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/api_error.h"
#include "server/http/http.h"

namespace lowbit {

/// Who may use the server.
struct Access {
  /// Refuses a request that may come from an untrusted web page, by DNS rebinding or a cross-origin form post.
  std::optional<ApiError> check_host_and_origin(const HttpRequest& request) const;
  /// The index of the request's key in `api_keys`, or 0 if there are none. Nothing if the key is missing or wrong.
  std::optional<size_t> key_index(const HttpRequest& request) const;
  /// Lets the request's page read the response, if its origin is allowed.
  void add_cors_headers(const HttpRequest& request, HttpResponse& response) const;

  std::vector<std::string> api_keys{};  ///< None of them is empty.
  std::vector<std::string> origins{};   ///< The origins that CORS allows; "*" allows all.
  std::string host{};                   ///< The name or address that the server listens on.
  bool is_loopback = true;
};

}  // namespace lowbit

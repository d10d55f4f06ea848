#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/api_error.h"
#include "server/http.h"

namespace lowbit {

/// Who may use the server.
struct Access {
  /// Why this request is refused, if it is.
  std::optional<ApiError> refusal(const HttpRequest& request, bool needs_key) const;
  /// Lets the request's page read the response, if its origin is allowed.
  void add_cors_headers(const HttpRequest& request, HttpResponse& response) const;

  std::string api_key{};               ///< None if empty.
  std::vector<std::string> origins{};  ///< Of pages on other sites that may call it; "*" stands for all.
  bool is_loopback = true;
};

}  // namespace lowbit

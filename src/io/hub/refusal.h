#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "io/hub/http.h"
#include "io/hub/name.h"

namespace lowbit::hub {

/// How long the server asks us to wait: until an exhausted quota in its RateLimit header is renewed, or else for the
/// seconds of Retry-After.
std::optional<std::chrono::seconds> requested_pause(const Response& response);

/// Such as `HTTP 403, "blocked by policy"`, with the server's own words if it gave any.
std::string status_text(const Response& response);

/// Says who refused a request, why, and what to do. `path` is the file that was asked for; empty for the listing.
std::string explain_refusal(const Response& response, const Settings& settings, const Name& name,
                            const std::string& path);

}  // namespace lowbit::hub

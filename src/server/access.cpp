#include "server/access.h"

#include <algorithm>

#include "base/names.h"

namespace lowbit {
namespace {

/// Takes the same time wherever they differ.
bool is_same_secret(std::string_view given, std::string_view secret) {
  size_t difference = given.size() ^ secret.size();
  for (size_t at = 0; at < given.size(); ++at) {
    difference |= static_cast<unsigned char>(given[at] ^ secret[at % secret.size()]);
  }
  return difference == 0;
}

bool starts_in_any_case(std::string_view text, std::string_view start) {
  return lower_case(text.substr(0, start.size())) == lower_case(start);
}

std::string_view given_key(const HttpRequest& request) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view header = request.header("authorization");
  return starts_in_any_case(header, kScheme) ? header.substr(kScheme.size()) : request.header("x-api-key");
}

bool is_listed_origin(std::string_view origin, const std::vector<std::string>& origins) {
  return std::ranges::any_of(origins, [&](const std::string& listed) { return listed == "*" || listed == origin; });
}

/// Whether no one else's DNS can point it here.
bool is_local_name(std::string_view host) {
  if (host.starts_with('[')) return true;
  host = host.substr(0, host.find(':'));
  return host == "localhost" || host.find_first_not_of("0123456789.") == std::string_view::npos;
}

/// A page that a user merely visits has two ways round CORS: to post as a form does, for which browsers do not ask
/// first; and to point its own name at the loopback address.
bool comes_from_strange_page(const HttpRequest& request, const Access& access) {
  const std::string_view origin = request.header("origin");
  if (request.method != "POST" || origin.empty() || is_listed_origin(origin, access.origins)) return false;
  const std::string_view host = request.header("host");
  if (!origin.ends_with(fmt::format("://{}", host))) {
    return !starts_in_any_case(request.header("content-type"), "application/json");
  }
  return access.is_loopback && access.api_key.empty() && !is_local_name(host);
}

}  // namespace

std::optional<ApiError> Access::refusal(const HttpRequest& request, bool needs_key) const {
  if (needs_key && !api_key.empty() && !is_same_secret(given_key(request), api_key)) {
    return ApiError(401, "the API key is missing or wrong; send 'Authorization: Bearer KEY'", "invalid_api_key");
  }
  if (comes_from_strange_page(request, *this)) {
    return ApiError(403, "pages from this origin may not call the server; allow it with --cors", "origin_not_allowed");
  }
  return std::nullopt;
}

void Access::add_cors_headers(const HttpRequest& request, HttpResponse& response) const {
  if (!origins.empty()) response.headers.emplace_back("Vary", "Origin");
  const std::string_view origin = request.header("origin");
  if (origin.empty() || !is_listed_origin(origin, origins)) return;
  response.headers.emplace_back("Access-Control-Allow-Origin", origin);
  if (request.method != "OPTIONS") return;
  const std::string_view asked = request.header("access-control-request-headers");
  response.headers.emplace_back("Access-Control-Allow-Methods", "GET, POST");
  response.headers.emplace_back("Access-Control-Allow-Headers", asked.empty() ? "Authorization, Content-Type" : asked);
  response.headers.emplace_back("Access-Control-Max-Age", "600");
}

}  // namespace lowbit

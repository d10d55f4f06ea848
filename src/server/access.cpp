#include "server/access.h"

#include <algorithm>

#include "base/names.h"

namespace lowbit {
namespace {

/// A comparison whose time does not depend on where the strings differ.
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

/// The name or address in "name:port" or "scheme://name:port", in lower case.
std::string host_name(std::string_view text) {
  if (const size_t scheme = text.find("://"); scheme != std::string_view::npos) text.remove_prefix(scheme + 3);
  text = text.substr(0, text.starts_with('[') ? text.find(']') + 1 : text.find(':'));
  if (text.ends_with('.')) text.remove_suffix(1);
  return lower_case(text);
}

/// Whether a name is beyond the control of public DNS. Containers use names such as host.docker.internal for the host.
bool is_local_name(std::string_view name) {
  return name == "localhost" || name.ends_with(".localhost") || name.ends_with(".internal") || name.starts_with('[') ||
         name.find_first_not_of("0123456789.") == std::string_view::npos;
}

/// DNS rebinding: a page points its own name at the loopback address, and so becomes same-origin with the server. Its
/// GETs carry no Origin, so only the Host header gives it away. A key stops such a page, since the page has none.
bool has_foreign_host(const HttpRequest& request, const Access& access) {
  if (!access.is_loopback || !access.api_keys.empty()) return false;
  const std::string name = host_name(request.header("host"));
  const auto allows = [&](const std::string& origin) { return origin == "*" || host_name(origin) == name; };
  return !is_local_name(name) && name != host_name(access.host) && std::ranges::none_of(access.origins, allows);
}

/// Browsers send a form's post to another origin without a CORS preflight, but never one that is declared as JSON.
bool is_cross_origin_form(const HttpRequest& request) {
  const std::string_view origin = request.header("origin");
  return request.method == "POST" && !origin.empty() &&
         !origin.ends_with(fmt::format("://{}", request.header("host"))) &&
         !starts_in_any_case(request.header("content-type"), "application/json");
}

}  // namespace

std::optional<ApiError> Access::check_host_and_origin(const HttpRequest& request) const {
  const std::string_view origin = request.header("origin");
  if (!origin.empty() && is_listed_origin(origin, origins)) return std::nullopt;
  if (has_foreign_host(request, *this)) {
    return ApiError(403,
                    "the Host header names another site; use localhost, or start the server with --api-key or with "
                    "--cors for that site",
                    "host_not_allowed");
  }
  if (is_cross_origin_form(request)) {
    return ApiError(403, "pages from this origin may not call the server; allow it with --cors", "origin_not_allowed");
  }
  return std::nullopt;
}

std::optional<size_t> Access::key_index(const HttpRequest& request) const {
  if (api_keys.empty()) return 0;
  const std::string_view given = given_key(request);
  std::optional<size_t> found;
  // Every key is compared, so that the time does not depend on which one matches.
  for (size_t index = api_keys.size(); index-- > 0;) {
    if (is_same_secret(given, api_keys[index])) found = index;
  }
  return found;
}

void Access::add_cors_headers(const HttpRequest& request, HttpResponse& response) const {
  if (!origins.empty()) response.headers.emplace_back("Vary", "Origin");
  const std::string_view origin = request.header("origin");
  if (origin.empty() || !is_listed_origin(origin, origins)) return;
  response.headers.emplace_back("Access-Control-Allow-Origin", origin);
  if (request.method != "OPTIONS") return;
  const std::string_view asked = request.header("access-control-request-headers");
  response.headers.emplace_back("Access-Control-Allow-Methods", "GET, POST, DELETE");
  response.headers.emplace_back("Access-Control-Allow-Headers", asked.empty() ? "Authorization, Content-Type" : asked);
  response.headers.emplace_back("Access-Control-Max-Age", "600");
}

}  // namespace lowbit

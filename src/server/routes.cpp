#include "server/routes.h"

#include <optional>
#include <utility>

#include <fmt/format.h>

#include "server/protocols/protocols.h"

namespace lowbit {
namespace {

/// Clients differ on whether their base address has the /v1, so every route is there with and without it.
bool path_matches(std::string_view pattern, std::string_view path) {
  const auto unversioned = [](std::string_view text) { return text.substr(text.starts_with("/v1/") ? 3 : 0); };
  pattern = unversioned(pattern);
  if (pattern.ends_with('*')) return unversioned(path).starts_with(pattern.substr(0, pattern.size() - 1));
  return unversioned(path) == pattern;
}

bool takes_method(const Route& route, const HttpRequest& request) {
  return route.method == (request.method == "HEAD" ? "GET" : request.method);
}

}  // namespace

Routes::Routes(Api& api, size_t most_body_bytes, std::function<void(std::string_view line)> log)
    : api_(api), most_body_bytes_(most_body_bytes), log_(std::move(log)), protocols_(all_protocols(api)) {}

HttpHandlers Routes::handlers() {
  const auto wants_body = [this](const HttpRequest& request) {
    return request.method == "POST" && !api_.access.check_host_and_origin(request) && api_.access.key_index(request);
  };
  return {.wants_body = wants_body,
          .respond = [this](HttpRequest& request) { return respond(request); },
          .on_done = [this](const HttpRequest& request, int status, double seconds) { log(request, status, seconds); }};
}

Routes::Found Routes::find(const HttpRequest& request) const {
  Found found{&protocols_.front()};
  for (const Protocol& protocol : protocols_) {
    const bool has_prefix = !protocol.path_prefix.empty() && request.path.starts_with(protocol.path_prefix);
    if (has_prefix && found.route == nullptr) found.protocol = &protocol;
    for (const Route& route : protocol.routes) {
      if (!path_matches(route.path, request.path)) continue;
      found = {&protocol, &route};
      if (takes_method(route, request)) return found;
    }
  }
  return found;
}

HttpResponse Routes::respond(HttpRequest& request) {
  const auto [protocol, route] = find(request);
  HttpResponse response;
  try {
    response = answer(request, route);
  } catch (const std::exception&) {
    const ApiError error = current_api_error();
    response = error.response(protocol->error_body(error));
  }
  request.drop_body();
  if (response.status == 405) response.headers.emplace_back("Allow", route->method);
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  api_.access.add_cors_headers(request, response);
  api_.metrics.count_response(route != nullptr ? route->path : "other", response.status);
  return response;
}

HttpResponse Routes::answer(HttpRequest& request, const Route* route) const {
  if (const auto refusal = api_.access.check_host_and_origin(request)) throw ApiError(*refusal);
  if (route == nullptr) throw ApiError(404, "there is no such route; see /v1/chat/completions", "not_found");
  if (request.method == "OPTIONS") return {.status = 204};
  if (!takes_method(*route, request)) {
    throw ApiError(405, fmt::format("{} takes {}", route->path, route->method), "method_not_allowed");
  }
  const std::optional<size_t> key = api_.access.key_index(request);
  if (route->audience != Audience::anyone && !key) {
    throw ApiError(401, "the API key is missing or wrong; send 'Authorization: Bearer KEY'", "invalid_api_key");
  }
  if (route->audience == Audience::first_key && *key != 0) {
    throw ApiError(403, fmt::format("{} covers all clients, so it takes only the server's first API key", route->path),
                   "key_not_allowed");
  }
  if (request.is_too_large) {
    throw ApiError(413, fmt::format("the body has more than {} bytes; see --max-body", most_body_bytes_), "too_large");
  }
  if (!request.memory_error.empty()) throw OverBudget(request.memory_error);
  return route->answer(request);
}

/// The method and the path are the route's, since a client's own could hold anything.
void Routes::log(const HttpRequest& request, int status, double seconds) const {
  const Route* route = find(request).route;
  const std::string_view method =
      route != nullptr && takes_method(*route, request) ? std::string_view(request.method) : "-";
  log_(fmt::format("{} {} {} {:.3f}s{}", method, route != nullptr ? route->path : "-", status, seconds,
                   request.log_note));
}

}  // namespace lowbit

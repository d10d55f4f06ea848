#include "io/hub/refusal.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/names.h"
#include "io/json.h"
#include "io/printable.h"

namespace lowbit::hub {
namespace {

/// Nothing unless all of the text is a number.
std::optional<std::chrono::seconds> parse_seconds(std::string_view text) {
  uint32_t seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return std::chrono::seconds(seconds);
}

/// The header is a list of `"QUOTA";r=REMAINING;t=SECONDS`, where t is the time until the quota is renewed.
std::optional<std::chrono::seconds> time_to_renewal(std::string header) {
  std::erase(header, ' ');
  std::optional<std::chrono::seconds> longest;
  std::istringstream quotas(header);
  for (std::string quota; std::getline(quotas, quota, ',');) {
    quota += ';';
    const size_t time = quota.find(";t=");
    if (time == std::string::npos || quota.find(";r=0;") == std::string::npos) continue;
    quota.erase(0, time + 3);
    longest = std::max(longest, parse_seconds(quota.substr(0, quota.find(';'))));
  }
  return longest;
}

/// X-Error-Message, or else the "error" of a JSON body, or else a body that is not a web page.
std::string server_message(const Response& response) {
  if (std::string message = response.header("X-Error-Message"); !message.empty()) return message;
  try {
    const Json body = parse_json(response.error_body, "");
    const Json& error = member(body, "error");
    return error.is_string() ? error.get<std::string>() : "";
  } catch (const Error&) {
    const bool is_page = lower_case(response.header("Content-Type")).find("html") != std::string::npos;
    return is_page ? "" : response.error_body;
  }
}

/// A URL's host, without the credentials that may come before it or the signature that may follow.
std::string host_of(const std::string& url) {
  std::string host = origin_of(url);
  host.pop_back();
  return printable(host.substr(host.find_last_of("/@") + 1));
}

std::string token_remedy(const Settings& settings) {
  if (settings.token.empty()) return "set HF_TOKEN to your access token";
  return fmt::format("check that the token in {} has access to it", settings.token_source);
}

/// Explains a refusal by its X-Error-Code, which means the same through a mirror's redirect. Empty for other refusals.
std::string explain_marked(const Response& response, const Settings& settings, const Name& name,
                           const std::string& path) {
  const std::string code = response.header("X-Error-Code");
  const std::string status = status_text(response);
  const std::string& repository = name.repository;
  if (code == "RevisionNotFound") {
    return fmt::format("{} has no revision {} ({}): check the branch, tag or commit", repository, name.revision,
                       status);
  }
  if (code == "EntryNotFound") {
    return fmt::format("{} lists {}, but the hub does not have it ({}): try again later", repository, path, status);
  }
  if (code == "GatedRepo") {
    return fmt::format("{} is gated ({}): accept its terms at {}/{}, and {}", repository, status, settings.endpoint,
                       repository, token_remedy(settings));
  }
  if (code == "EgressLimitReached") {
    return fmt::format("the hub's limit on downloads is reached ({}): try again later", status);
  }
  if (response.header("X-Error-Message") == "Access to this resource is disabled.") {
    return fmt::format("the hub has disabled {} ({}): use another repository", repository, status);
  }
  return "";
}

}  // namespace

std::optional<std::chrono::seconds> requested_pause(const Response& response) {
  const auto renewal = response.status == 429 ? time_to_renewal(response.header("RateLimit")) : std::nullopt;
  // The time is in whole seconds, and may have been rounded down.
  if (renewal) return *renewal + std::chrono::seconds(1);
  return parse_seconds(response.header("Retry-After"));
}

std::string status_text(const Response& response) {
  constexpr size_t kLongestMessage = 240;
  std::string message = server_message(response).substr(0, kLongestMessage);
  std::ranges::replace_if(message, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  message.erase(message.find_last_not_of(' ') + 1);
  if (message.empty()) return fmt::format("HTTP {}", response.status);
  // `printable` would cut the hub's sentences short.
  std::string shown;
  for (const char& c : message) shown += printable({&c, 1});
  return fmt::format("HTTP {}, \"{}\"", response.status, shown);
}

std::string explain_refusal(const Response& response, const Settings& settings, const Name& name,
                            const std::string& path) {
  if (std::string marked = explain_marked(response, settings, name, path); !marked.empty()) return marked;
  const std::string status = status_text(response);
  const std::string wanted = path.empty() ? name.repository : fmt::format("{} of {}", path, name.repository);
  const bool is_unknown = response.header("X-Error-Code") == "RepoNotFound";
  if (!is_unknown && !response.url.starts_with(origin_of(settings.endpoint))) {
    return fmt::format(
        "the hub sent us to {} for {}, and that host refused ({}): check that a proxy or firewall allows it",
        host_of(response.url), wanted, status);
  }
  // The hub answers 401 for a missing repository only to anonymous requests.
  if (!is_unknown && response.status == 401 && !settings.token.empty()) {
    return fmt::format("the hub refused the token in {} ({}): replace it, or remove it if {} is public",
                       settings.token_source, status, name.repository);
  }
  if (is_unknown || (path.empty() && (response.status == 401 || response.status == 404))) {
    return fmt::format("{} was not found on disk or on the hub ({}): check the name; if it is private or gated, {}",
                       name.repository, status, token_remedy(settings));
  }
  if (response.status == 401 || response.status == 403) {
    return fmt::format("{} denied access to {} ({}): {}, or check the proxy", settings.endpoint, wanted, status,
                       token_remedy(settings));
  }
  return fmt::format("{} refused {} ({}): check HF_ENDPOINT, or try again later", settings.endpoint, wanted, status);
}

}  // namespace lowbit::hub

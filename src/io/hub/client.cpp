#include "io/hub/client.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>

#include "io/hub/name.h"

namespace lowbit::hub {
namespace {

constexpr int kMostRedirects = 10;
constexpr int kMostAttempts = 5;
constexpr uint64_t kLongestPauseSeconds = 60;
/// Room for 100,000 files.
constexpr size_t kLargestListing = 8'000'000;
/// Configs, tokenizers and indexes are read whole. The largest tokenizers are a quarter of this.
constexpr uint64_t kLargestTextFile = 128'000'000;

/// The number that `text` begins with.
std::optional<uint64_t> leading_number(std::string_view text) {
  uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

/// An ETag comes in quotes, and with W/ before them if a proxy has touched the response.
std::string unquote(std::string etag) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

/// Where a response's body starts in the file. A partial one says "Content-Range: bytes FIRST-LAST/SIZE".
std::optional<uint64_t> body_offset(const Response& response) {
  if (response.status != 206) return 0;
  const std::string range = response.header("Content-Range");
  return leading_number(std::string_view(range).substr(range.find(' ') + 1));
}

bool is_transient(const Response& response) {
  return !response.failure.empty() || response.status == 408 || response.status == 429 || response.status >= 500;
}

std::string cause_of(const Response& response) {
  if (response.status == 429) return "too many requests, HTTP 429";
  return response.failure.empty() ? fmt::format("HTTP {}", response.status) : response.failure;
}

std::chrono::milliseconds pause_after(const Response& response, int failures) {
  const auto asked = leading_number(response.header("Retry-After"));
  if (asked) return std::chrono::seconds(std::min(*asked, kLongestPauseSeconds));
  return std::chrono::milliseconds(response.status == 429 ? 1000 : 125) * (1 << failures);
}

}  // namespace

Client::Client(const Settings& settings, std::string repository, Reporter& reporter)
    : settings_(settings), repository_(std::move(repository)), reporter_(reporter), http_(settings) {}

Listing Client::list() {
  const std::string url = fmt::format("{}/api/models/{}/revision/main", settings_.endpoint, repository_);
  std::string body;
  const auto append = [&](const Response&, std::string_view bytes) {
    if (body.size() + bytes.size() > kLargestListing) {
      fail("the hub's listing of {} is over the limit of {} MB: check HF_ENDPOINT", repository_,
           kLargestListing / 1'000'000);
    }
    body += bytes;
    return true;
  };
  insist([&] {
    body.clear();
    return Request{.url = url, .timeout = settings_.metadata_timeout, .receive = append};
  });
  return parse_listing(body, url);
}

RemoteFile Client::describe(const std::string& commit, const std::string& path) {
  const std::string url =
      fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, repository_, commit, http_.escape(path));
  const Response response = insist([&] { return Request{.url = url, .timeout = settings_.metadata_timeout}; }, path);
  const auto linked_or = [&](const char* linked, const char* direct) {
    return response.header(response.header(linked).empty() ? direct : linked);
  };
  const std::string hash = unquote(linked_or("X-Linked-Etag", "ETag"));
  const auto size = leading_number(linked_or("X-Linked-Size", "Content-Length"));
  if (!is_hash(hash) || !size) {
    fail("{} gave no valid checksum and size for {}: check HF_ENDPOINT and the proxy", settings_.endpoint, path);
  }
  const bool is_text = path.ends_with(".json") || path.ends_with(".jinja") || path.ends_with(".model");
  if (is_text && *size > kLargestTextFile) {
    fail("{} of {} has {} MB, over the limit of {} MB for a file without weights: use another repository", path,
         repository_, *size / 1'000'000, kLargestTextFile / 1'000'000);
  }
  return {path, url, hash, *size};
}

void Client::read(const RemoteFile& file, uint64_t first_byte, const Receiver& receive) {
  uint64_t offset = first_byte;
  bool starting = true;
  bool wants_more = true;
  const auto forward = [&](const Response& response, std::string_view bytes) {
    if (std::exchange(starting, false)) {
      const auto start = body_offset(response);
      if (!start || (*start != 0 && *start != offset)) fail("the hub sent the wrong part of {}: try again", file.path);
      offset = *start;
    }
    if (bytes.size() > file.size - offset) fail("the hub sent more of {} than its stated size: try again", file.path);
    const uint64_t place = std::exchange(offset, offset + bytes.size());
    wants_more = receive(place, bytes);
    return wants_more;
  };
  const auto next = [&] {
    starting = true;
    return Request{file.url, settings_.download_timeout, offset, forward};
  };
  insist(next, file.path, [&] { return wants_more && offset < file.size; });
}

Response Client::follow_redirects(Request request) {
  std::string linked_etag;
  for (int hop = 0; hop <= kMostRedirects; ++hop) {
    Response response = http_.send(request);
    // The hub's redirect describes the file. The storage that it leads to has ETags of its own.
    if (linked_etag.empty()) linked_etag = response.header("X-Linked-Etag");
    response.headers["X-LINKED-ETAG"] = linked_etag;
    const bool described = !request.receive && !linked_etag.empty() && !response.header("X-Linked-Size").empty();
    if (response.location.empty() || described) return response;

    const bool stays_plain = request.url.starts_with("http://") && response.location.starts_with("http://");
    if (!response.location.starts_with("https://") && !stays_plain) {
      fail("{} redirects to an address that is not https: check HF_ENDPOINT and the proxy", settings_.endpoint);
    }
    request.url = response.location;
  }
  fail("{} redirects without end: check HF_ENDPOINT and the proxy", settings_.endpoint);
}

Response Client::insist(const std::function<Request()>& next, const std::string& path,
                        const std::function<bool()>& lacks_bytes) {
  uint64_t furthest = 0;
  for (int failures = 0;; ++failures) {
    const Request request = next();
    if (request.first_byte > furthest) failures = 0;
    furthest = std::max(furthest, request.first_byte);

    Response response = follow_redirects(request);
    // Without a Content-Length, a dropped connection looks like the end of the body.
    if (response.is_success() && response.failure.empty() && lacks_bytes && lacks_bytes()) {
      response.failure = "the file ended early";
    }
    if (!is_transient(response)) {
      if (!response.is_success() && response.location.empty()) refuse(response, path);
      return response;
    }
    // In the middle of a file, the network was there a moment ago and may come back.
    if (failures + 1 == kMostAttempts || (response.unreachable && furthest == 0)) {
      throw Unavailable(fmt::format("cannot download {} from {} ({}): check the network, or try again later",
                                    repository_, settings_.endpoint, cause_of(response)));
    }
    const auto pause = pause_after(response, failures);
    if (pause >= std::chrono::seconds(1)) {
      reporter_.notice(fmt::format("{}: trying again in {} s", cause_of(response), pause.count() / 1000));
    }
    std::this_thread::sleep_for(pause);
  }
}

void Client::refuse(const Response& response, const std::string& path) const {
  const long status = response.status;
  const bool denied = status == 401 || status == 403;
  const char* token_remedy = settings_.token.empty() ? "set HF_TOKEN to your access token"
                                                     : "check that HF_TOKEN is a valid token with access to it";
  // Anyone may list a gated repository, but not read its files.
  if (response.header("X-Error-Code") == "GatedRepo" || (denied && !path.empty())) {
    fail("{} is gated: accept its terms at {}/{}, and {}", repository_, settings_.endpoint, repository_, token_remedy);
  }
  if (path.empty() && (denied || status == 404)) {
    fail("{} was not found on disk or on the hub (HTTP {}): check the name; if it is private or gated, {}", repository_,
         status, token_remedy);
  }
  fail("{} answered HTTP {} for {}/{}: check HF_ENDPOINT, or try again later", settings_.endpoint, status, repository_,
       path);
}

}  // namespace lowbit::hub

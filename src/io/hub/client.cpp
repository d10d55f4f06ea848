#include "io/hub/client.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <optional>
#include <thread>
#include <utility>

#include "io/hub/refusal.h"

namespace lowbit::hub {
namespace {

constexpr int kMostRedirects = 10;
constexpr int kMostAttempts = 5;
/// Twice the five minutes over which the hub counts requests.
constexpr std::chrono::minutes kLongestPause{10};
constexpr std::chrono::milliseconds kLongestPauseWithFallback{250};
/// Room for 100,000 files.
constexpr size_t kLargestListing = 8'000'000;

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

std::string encoded_path(std::string_view path) {
  std::string text = percent_encoded(path);
  for (size_t at = 0; (at = text.find("%2F", at)) != std::string::npos;) text.replace(at, 3, "/");
  return text;
}

bool is_transient(const Response& response) {
  if (response.header("X-Error-Code") == "EgressLimitReached") return false;
  return !response.failure.empty() || response.status == 408 || response.status == 429 || response.status >= 500;
}

std::string cause_of(const Response& response) {
  if (response.status == 429) return "too many requests, " + status_text(response);
  return response.failure.empty() ? status_text(response) : response.failure;
}

std::chrono::milliseconds pause_after(const Response& response, int failures) {
  if (const auto requested = requested_pause(response)) return *requested;
  return std::chrono::milliseconds(response.status == 429 ? 1000 : 125) * (1 << failures);
}

void wait_out(std::chrono::milliseconds pause, Reporter& reporter) {
  constexpr std::chrono::milliseconds kSlice{100};
  for (; pause.count() > 0; pause -= kSlice) {
    reporter.waiting();
    std::this_thread::sleep_for(std::min(pause, kSlice));
  }
}

}  // namespace

Client::Client(const Settings& settings, const Name& name, Reporter& reporter)
    : settings_(settings), name_(name), reporter_(reporter), http_(settings) {}

Listing Client::list(const std::string& revision, bool has_fallback) {
  const std::string url =
      fmt::format("{}/api/models/{}/revision/{}", settings_.endpoint, name_.repository, percent_encoded(revision));
  std::string body;
  const auto append = [&](const Response&, std::string_view bytes) {
    if (body.size() + bytes.size() > kLargestListing) {
      fail("the hub's listing of {} is over the limit of {} MB: check HF_ENDPOINT", name_.repository,
           kLargestListing / 1'000'000);
    }
    body += bytes;
    return true;
  };
  const auto next = [&] {
    body.clear();
    return Request{.url = url, .timeout = settings_.metadata_timeout, .receive = append};
  };
  send_with_retries(next, "", has_fallback ? kLongestPauseWithFallback : kLongestPause);
  Listing listing = parse_listing(body, url);
  if (is_hash(revision) && listing.commit != revision) {
    throw Unavailable(fmt::format("{} gave another commit of {} than {}: check HF_ENDPOINT", settings_.endpoint,
                                  name_.repository, revision));
  }
  return listing;
}

RemoteFile Client::describe(const std::string& commit, const std::string& path) {
  const std::string url =
      fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, name_.repository, commit, encoded_path(path));
  const auto next = [&] { return Request{.url = url, .timeout = settings_.metadata_timeout}; };
  const Response response = send_with_retries(next, path, kLongestPause);
  const auto linked_or = [&](const char* linked, const char* direct) {
    return response.header(response.header(linked).empty() ? direct : linked);
  };
  const std::string hash = unquote(linked_or("X-Linked-Etag", "ETag"));
  const auto size = leading_number(linked_or("X-Linked-Size", "Content-Length"));
  if (!is_hash(hash) || !size) {
    fail("{} gave no valid checksum and size for {}: check HF_ENDPOINT and the proxy", settings_.endpoint, path);
  }
  return {path, url, hash, *size};
}

void Client::read(const RemoteFile& file, uint64_t first_byte, uint64_t end_byte, const Receiver& receive) {
  uint64_t offset = first_byte;
  bool starting = true;
  const auto forward = [&](const Response& response, std::string_view bytes) {
    if (std::exchange(starting, false)) {
      const auto start = body_offset(response);
      if (!start || (*start != 0 && *start != offset)) fail("the hub sent the wrong part of {}: try again", file.path);
      offset = *start;
    }
    if (bytes.size() > file.size - offset) fail("the hub sent more of {} than its stated size: try again", file.path);
    bytes = bytes.substr(0, end_byte - offset);
    receive(std::exchange(offset, offset + bytes.size()), bytes);
    // A server that ignores the range is cut off.
    return offset < end_byte || end_byte == file.size;
  };
  const auto next = [&] {
    starting = true;
    return Request{file.url, settings_.download_timeout, offset, end_byte < file.size ? end_byte : 0, forward};
  };
  send_with_retries(next, file.path, kLongestPause, [&] { return offset < end_byte; });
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

Response Client::send_with_retries(const std::function<Request()>& next, const std::string& path,
                                   std::chrono::milliseconds longest_pause, const std::function<bool()>& lacks_bytes) {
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
      if (response.is_success() || !response.location.empty()) return response;
      throw Unavailable(explain_refusal(response, settings_, name_, path));
    }
    const auto pause = pause_after(response, failures);
    // In the middle of a file, the network was there a moment ago and may come back.
    if (failures + 1 == kMostAttempts || (response.unreachable && furthest == 0) || pause > longest_pause) {
      const auto requested = requested_pause(response).value_or(std::chrono::seconds(0)).count();
      throw Unavailable(fmt::format(
          "cannot download {} from {} ({}): {}", name_.repository, settings_.endpoint, cause_of(response),
          requested > 0 ? fmt::format("try again in {} s", requested) : "check the network, or try again later"));
    }
    if (pause >= std::chrono::seconds(1)) {
      reporter_.notice(fmt::format("{}: trying again in {} s", cause_of(response), pause.count() / 1000));
    }
    wait_out(pause, reporter_);
  }
}

}  // namespace lowbit::hub

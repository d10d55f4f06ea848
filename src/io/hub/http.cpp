#include "io/hub/http.h"

#include <algorithm>
#include <exception>

#include <curl/curl.h>

#include "base/error.h"
#include "io/hub/name.h"

namespace lowbit::hub {
namespace {

constexpr long kLongestConnect = 30;
constexpr size_t kMostHeaderBytes = 250'000;
constexpr size_t kLongestErrorBody = 4096;
/// The rest of the body of a redirect or a refusal is read only so that the connection can be used again.
constexpr size_t kMostIgnoredBytes = 1'000'000;

using CurlText = std::unique_ptr<char, void (*)(void*)>;

/// The state that libcurl's callbacks share. An exception is stored here, since it must not unwind through C.
struct Exchange {
  const Request& request;
  CURL* curl;
  Response response{};
  size_t header_bytes = 0;
  size_t ignored_bytes = 0;
  bool has_enough = false;
  std::exception_ptr exception{};
};

bool take_header(Exchange& exchange, std::string_view line) {
  Response& response = exchange.response;
  exchange.header_bytes += line.size();
  if (exchange.header_bytes > kMostHeaderBytes) {
    fail("the hub sent more than {} kB of headers: check HF_ENDPOINT and the proxy", kMostHeaderBytes / 1000);
  }
  if (line.starts_with("HTTP/")) response.headers.clear();  // A proxy's answer comes before the server's.
  curl_easy_getinfo(exchange.curl, CURLINFO_RESPONSE_CODE, &response.status);
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) return true;
  std::string value(line.substr(colon + 1));
  value.erase(value.find_last_not_of(" \t\r\n") + 1);
  value.erase(0, value.find_first_not_of(" \t"));
  response.headers[upper_case(line.substr(0, colon))] = value;
  return true;
}

bool take_body(Exchange& exchange, std::string_view bytes) {
  if (exchange.response.is_success()) {
    exchange.has_enough = !exchange.request.receive(exchange.response, bytes);
  } else {
    std::string& body = exchange.response.error_body;
    body += bytes.substr(0, kLongestErrorBody - body.size());
    exchange.ignored_bytes += bytes.size();
    exchange.has_enough = exchange.ignored_bytes > kMostIgnoredBytes;
  }
  return !exchange.has_enough;
}

template <bool (*take)(Exchange&, std::string_view)>
size_t callback(char* bytes, size_t /*one*/, size_t size, void* context) {
  auto& exchange = *static_cast<Exchange*>(context);
  try {
    return take(exchange, {bytes, size}) ? size : 0;
  } catch (...) {
    exchange.exception = std::current_exception();
    return 0;
  }
}

void configure(CURL* curl, const Settings& settings, const Request& request) {
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "lowbit");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_NOBODY, request.receive ? 0L : 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, long{CURL_MAX_READ_SIZE});
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, std::min(request.timeout, kLongestConnect));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, request.timeout);
  if (request.first_byte > 0 || request.end_byte > 0) {
    const std::string last = request.end_byte > 0 ? std::to_string(request.end_byte - 1) : "";
    curl_easy_setopt(curl, CURLOPT_RANGE, fmt::format("{}-{}", request.first_byte, last).c_str());
  }
  if (!settings.certificate_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, settings.certificate_file.c_str());
  if (!settings.certificate_folder.empty()) curl_easy_setopt(curl, CURLOPT_CAPATH, settings.certificate_folder.c_str());
  if (!settings.token.empty() && request.url.starts_with(origin_of(settings.endpoint))) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, settings.token.c_str());
  }
}

bool is_unreachable(CURLcode code, const Response& response) {
  return code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY || code == CURLE_COULDNT_CONNECT ||
         code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE || code == CURLE_URL_MALFORMAT ||
         (code == CURLE_OPERATION_TIMEDOUT && response.status == 0);
}

}  // namespace

std::string Response::header(std::string_view name) const {
  const auto found = headers.find(upper_case(name));
  return found == headers.end() ? "" : found->second;
}

Http::Http(const Settings& settings) : settings_(settings), curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) fail("cannot download: libcurl did not start");
}

Response Http::send(const Request& request) {
  CURL* curl = curl_.get();
  Exchange exchange{request, curl};
  configure(curl, settings_, request);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &callback<take_header>);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &callback<take_body>);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  const CURLcode code = curl_easy_perform(curl);
  if (exchange.exception) std::rethrow_exception(exchange.exception);

  Response& response = exchange.response;
  response.url = request.url;
  if (code != CURLE_OK && !exchange.has_enough) response.failure = curl_easy_strerror(code);
  response.unreachable = is_unreachable(code, response);
  const char* location = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);
  if (location) response.location = location;
  return response;
}

std::string percent_encoded(std::string_view text) {
  if (text.empty()) return "";  // libcurl takes a length of zero to mean a C string.
  const CurlText encoded(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

std::string origin_of(const std::string& url) {
  return url.substr(0, url.find_first_of("/?#", url.find("//") + 2)) + "/";
}

}  // namespace lowbit::hub

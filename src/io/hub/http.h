#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "io/hub/settings.h"

namespace lowbit::hub {

struct Response {
  /// The requested URL.
  std::string url;
  /// Zero if no server answered.
  long status = 0;
  /// By upper-case name.
  std::map<std::string, std::string> headers;
  /// The start of the body, unless the request succeeded.
  std::string error_body;
  /// Where a redirect leads.
  std::string location;
  /// Why the transfer failed; empty if it did not.
  std::string failure;
  /// Whether the failure came before there was a connection, so that trying again at once is no use.
  bool unreachable = false;

  bool is_success() const { return status == 200 || status == 206; }
  /// Empty if there is none.
  std::string header(std::string_view name) const;
};

struct Request {
  std::string url;
  long timeout = 0;
  uint64_t first_byte = 0;
  /// Where the wanted bytes end; zero for the end of the file.
  uint64_t end_byte = 0;
  /// Takes the body of a successful response piece by piece, and returns whether it wants more. It may throw.
  /// Without it, the request is a HEAD.
  std::function<bool(const Response&, std::string_view)> receive{};
};

/// Sends single requests over persistent connections. The token goes only to the endpoint's scheme, host and port.
class Http {
 public:
  explicit Http(const Settings& settings);

  /// Does not follow a redirect.
  Response send(const Request& request);

 private:
  const Settings& settings_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

/// Slashes are encoded too.
std::string percent_encoded(std::string_view text);

/// "https://host:port/". With its slash, it is a prefix of no other host's URL.
std::string origin_of(const std::string& url);

}  // namespace lowbit::hub

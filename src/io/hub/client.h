#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/reporter.h"
#include "io/hub/http.h"
#include "io/hub/listing.h"
#include "io/hub/name.h"

namespace lowbit::hub {

/// The hub is unreachable or refuses the request, so the caller may fall back to the cache.
class Unavailable : public Error {
 public:
  using Error::Error;
};

struct RemoteFile {
  std::string path;
  std::string url;
  /// The SHA-256 of a large file, or the git blob hash of a small one.
  std::string hash;
  uint64_t size = 0;
};

/// The hub's protocol for one repository: requests, redirects and retries.
class Client {
 public:
  /// Receives bytes and their offset in the file. The offset restarts from zero if the server cannot resume; otherwise
  /// each piece follows the last.
  using Receiver = std::function<void(uint64_t offset, std::string_view bytes)>;

  Client(const Settings& settings, const Name& name, Reporter& reporter);

  /// The current commit and files of a branch, tag or commit. With `has_fallback` it does not wait for a busy hub.
  Listing list(const std::string& revision, bool has_fallback);
  RemoteFile describe(const std::string& commit, const std::string& path);
  /// Reads the bytes [first_byte, end_byte), resuming after a dropped connection.
  void read(const RemoteFile& file, uint64_t first_byte, uint64_t end_byte, const Receiver& receive);

 private:
  Response follow_redirects(Request request);
  /// Retries the request that `next` makes until it succeeds. The failure count resets whenever `first_byte` advances.
  Response send_with_retries(const std::function<Request()>& next, const std::string& path,
                             std::chrono::milliseconds longest_pause, const std::function<bool()>& lacks_bytes = {});

  const Settings& settings_;
  const Name& name_;
  Reporter& reporter_;
  Http http_;
};

}  // namespace lowbit::hub

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/reporter.h"
#include "io/hub/http.h"
#include "io/hub/listing.h"

namespace lowbit::hub {

/// The hub cannot be asked just now, so whatever is cached will have to do.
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

/// The hub's protocol for one repository: redirects, retries, and refusals in plain words.
class Client {
 public:
  /// Takes bytes and their place in the file, and returns whether it wants more. A server that cannot resume makes it
  /// start again from zero; otherwise each piece follows the last.
  using Receiver = std::function<bool(uint64_t offset, std::string_view bytes)>;

  Client(const Settings& settings, std::string repository, Reporter& reporter);

  /// The newest commit of the main branch.
  Listing list();
  RemoteFile describe(const std::string& commit, const std::string& path);
  /// Goes on from where it was after a dropped connection.
  void read(const RemoteFile& file, uint64_t first_byte, const Receiver& receive);

 private:
  Response follow_redirects(Request request);
  /// Sends the request that `next` makes until it succeeds. Failures count for nothing while `first_byte` advances.
  Response insist(const std::function<Request()>& next, const std::string& path = "",
                  const std::function<bool()>& lacks_bytes = {});
  [[noreturn]] void refuse(const Response& response, const std::string& path) const;

  const Settings& settings_;
  std::string repository_;
  Reporter& reporter_;
  Http http_;
};

}  // namespace lowbit::hub

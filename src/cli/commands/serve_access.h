#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/options.h"
#include "server/access.h"

namespace lowbit {

/// The flags of serve that say who may use the server.
class AccessFlags {
 public:
  void declare(Options& options);
  /// Adds the keys of the environment and of files.
  Access read();

 private:
  /// Returns false if a key is empty, which most likely comes from an unset variable.
  bool add_keys(std::string_view list);
  void add_keys_of_file(const std::string& path);

  Access access_;
  std::vector<std::string> key_files_;
};

}  // namespace lowbit

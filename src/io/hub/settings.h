#pragma once

#include <filesystem>
#include <string>

namespace lowbit::hub {

/// The environment variables of `huggingface_hub`, with its defaults.
struct Settings {
  std::filesystem::path cache;
  /// Without a final slash.
  std::string endpoint;
  std::string token{};
  /// Where the token was found, for messages: a variable's name or a file's path.
  std::string token_source{};
  bool offline = false;
  bool makes_links = true;
  /// Seconds of silence after which a request is given up.
  long metadata_timeout = 0;
  long download_timeout = 0;
  /// Empty to use the system's CA certificates.
  std::string certificate_file;
  std::string certificate_folder;

  static Settings from_environment();
};

}  // namespace lowbit::hub

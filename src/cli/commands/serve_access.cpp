#include "cli/commands/serve_access.h"

#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/split_list.h"
#include "io/text_file.h"
#include "os/environment.h"

namespace lowbit {

void AccessFlags::declare(Options& options) {
  options.add({"--api-key", "KEY",
               "Demand this key, or one of a list with commas; may be repeated (default: $LOWBIT_API_KEY)",
               [this](const std::string& list) {
                 if (!add_keys(list)) throw UsageError("--api-key takes keys that are not empty, with commas between");
               }});
  options.add({"--api-key-file", "FILE", "Also take the keys in this file, one on each line; may be repeated",
               [this](const std::string& path) { key_files_.push_back(path); }});
  options.add({"--cors", "ORIGIN", "Let pages from this origin, or * for any, call the server; may be repeated",
               [this](const std::string& origin) {
                 access_.origins.push_back(origin.substr(0, origin.find_last_not_of('/') + 1));
               }});
}

Access AccessFlags::read() {
  const std::optional<std::string> list = os::variable("LOWBIT_API_KEY");
  if (list && access_.api_keys.empty() && !add_keys(*list)) {
    fail("LOWBIT_API_KEY has an empty key; give it keys with commas between, or unset it to serve without one");
  }
  for (const std::string& path : key_files_) add_keys_of_file(path);
  return access_;
}

bool AccessFlags::add_keys(std::string_view list) {
  try {
    for (std::string& key : split_list(list)) access_.api_keys.push_back(std::move(key));
    return true;
  } catch (const Error&) {
    // The error is dropped, since its message would print the other keys.
    return false;
  }
}

/// As in llama.cpp, blank lines and lines that start with # are skipped.
void AccessFlags::add_keys_of_file(const std::string& path) {
  const size_t keys_before = access_.api_keys.size();
  std::istringstream lines(read_text_file(path));
  for (std::string line; std::getline(lines >> std::ws, line);) {
    if (!line.starts_with('#')) access_.api_keys.push_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
  }
  if (access_.api_keys.size() == keys_before) fail("{} holds no API key; write one on each line", path);
}

}  // namespace lowbit

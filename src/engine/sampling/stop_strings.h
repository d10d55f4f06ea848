#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lowbit {

/// Ends a stream of text before the first stop string. Text that may be the start of one is held back.
class StopStrings {
 public:
  /// A string that is empty, or not UTF-8, is an Error.
  explicit StopStrings(std::vector<std::string> stops);

  /// Returns the text that is now safe to show: whole characters, if whole characters go in.
  std::string push(std::string_view text);
  /// Returns what was held back, at the end of the stream.
  std::string finish();

  bool found() const { return !found_.empty(); }
  /// Empty until one is found.
  const std::string& found_string() const { return found_; }

 private:
  std::vector<std::string> stops_;
  std::string held_;
  std::string found_;
};

}  // namespace lowbit

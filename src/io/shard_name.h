#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lowbit {

/// A file name such as "model-00002-of-00003.gguf". Both containers number their parts so, from 1.
struct ShardName {
  std::string prefix;
  int number = 0;
  int count = 0;
  std::string extension;

  static std::optional<ShardName> parse(std::string_view file_name);

  /// The name of another part of the same model.
  std::string sibling(int other_number) const;
};

}  // namespace lowbit

#include "io/shard_name.h"

#include <algorithm>

#include <fmt/format.h>

namespace lowbit {

std::optional<ShardName> ShardName::parse(std::string_view file_name) {
  constexpr std::string_view kPattern = "-#####-of-#####";
  const size_t dot = file_name.rfind('.');
  if (dot == std::string_view::npos || dot < kPattern.size()) return std::nullopt;
  const size_t start = dot - kPattern.size();
  const std::string numbers(file_name.substr(start, kPattern.size()));
  const auto matches = [](char wanted, char c) { return wanted == '#' ? c >= '0' && c <= '9' : c == wanted; };
  if (!std::equal(kPattern.begin(), kPattern.end(), numbers.begin(), matches)) return std::nullopt;
  return ShardName{.prefix = std::string(file_name.substr(0, start)),
                   .number = std::stoi(numbers.substr(1, 5)),
                   .count = std::stoi(numbers.substr(10, 5)),
                   .extension = std::string(file_name.substr(dot))};
}

std::string ShardName::sibling(int other_number) const {
  return fmt::format("{}-{:05}-of-{:05}{}", prefix, other_number, count, extension);
}

}  // namespace lowbit

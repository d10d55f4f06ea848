#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <sstream>
#include <string>
#include <vector>

/// The two spellings in tests/data/vectors.
namespace lowbit {

inline std::vector<float> parse_floats(const std::string& text) {
  std::istringstream words(text);
  std::vector<float> values;
  for (uint32_t bits = 0; words >> std::hex >> bits;) values.push_back(std::bit_cast<float>(bits));
  return values;
}

inline std::vector<std::byte> parse_bytes(const std::string& text) {
  std::vector<std::byte> bytes;
  for (size_t i = 0; i < text.size(); i += 2)
    bytes.push_back(static_cast<std::byte>(std::stoi(text.substr(i, 2), nullptr, 16)));
  return bytes;
}

}  // namespace lowbit

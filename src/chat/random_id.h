#pragma once

#include <cstddef>
#include <random>
#include <string>
#include <string_view>

namespace lowbit {

inline std::string random_id(size_t length, std::mt19937_64& random) {
  constexpr std::string_view kCharacters = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::string id(length, ' ');
  for (char& character : id) character = kCharacters[random() % kCharacters.size()];
  return id;
}

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "io/json.h"

namespace lowbit::fuzz {

/// Changes one value in those sections of an input that are JSON.
class JsonMutator {
 public:
  using MutateBytes = size_t (*)(uint8_t* data, size_t size, size_t room);

  /// New keys and strings come from libFuzzer's dictionary, if one is named.
  JsonMutator(std::string_view dictionary, MutateBytes mutate_bytes);

  /// Empty if the input has no JSON.
  std::string mutate(std::string_view input, unsigned seed);

 private:
  size_t below(size_t bound) { return random_() % bound; }
  const std::string& word() { return words_[below(words_.size())]; }
  Json& node_in(Json& root);
  Json new_value(Json& root);
  Json neighbour_of(const Json& value);
  void change(Json& root);

  MutateBytes mutate_bytes_;
  std::vector<std::string> words_{""};
  std::vector<Json> remembered_;  ///< Parts of earlier inputs.
  std::minstd_rand random_{1};    // NOLINT(bugprone-random-generator-seed): each mutation brings its seed.
};

}  // namespace lowbit::fuzz

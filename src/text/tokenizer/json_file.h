#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "text/tokenizer/tables.h"

namespace lowbit {

/// A tokenizer's JSON file. Its long lists are kept flat: as a tree they would take ten times the memory.
struct TokenizerJson {
  /// Bad or too deeply nested JSON is an Error that names `origin`. `added_list` is the key of its added tokens.
  TokenizerJson(std::string_view text, std::string_view origin, std::string_view added_list);

  /// Everything else.
  nlohmann::json tree;
  /// The keys and values of model.vocab.
  StringList spellings;
  std::vector<uint64_t> ids;
  /// The strings of model.merges: one "left right" per merge, or two if `merges_are_pairs`.
  StringList merges;
  bool merges_are_pairs = false;
  /// Each added token as JSON text, and its key if the list is an object.
  StringList added_tokens;
  StringList added_keys;
};

}  // namespace lowbit

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "text/tokenizer/tables.h"

namespace lowbit {

class Checkpoint;

/// A tokenizer's JSON file. Its long lists are kept flat: as a tree they would take ten times the memory.
struct TokenizerJson {
  /// Bad or too deeply nested JSON is an Error that names `origin`. `added_list` is the key of its added tokens.
  TokenizerJson(std::string_view text, std::string_view origin, std::string_view added_list);

  /// The key of an added token, which `added_tokens_decoder` writes its id in.
  uint64_t added_id(size_t row) const;

  /// The JSON without the lists below.
  nlohmann::json tree;
  /// The keys and values of model.vocab.
  StringList spellings;
  std::vector<uint64_t> ids;
  /// Unigram's model.vocab is a list of spellings with scores, in the order of their ids.
  std::vector<double> scores;
  /// The strings of model.merges: one "left right" per merge, or two if `merges_are_pairs`.
  StringList merges;
  bool merges_are_pairs = false;
  /// Each added token as JSON text, and its key if the list is an object.
  StringList added_tokens;
  StringList added_keys;
};

/// A folder's tokenizer_config.json, with the tokens of its `added_tokens_decoder`. Empty if it is absent.
TokenizerJson read_tokenizer_config(const Checkpoint& folder);

}  // namespace lowbit

#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "io/checkpoint.h"
#include "io/json.h"
#include "support/temp_folder.h"
#include "text/grammar/token_constraint.h"
#include "text/tokenizer.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {

/// Token n is byte n, up to 255. Longer pieces follow, then a gap in the ids, then the special "<call>" and "</call>".
inline const Tokenizer& small_tokenizer() {
  static const Tokenizer tokenizer = [] {
    Json vocabulary = Json::object();
    int id = 0;
    for (; id < 256; ++id) vocabulary[spell_bytes(std::string(1, static_cast<char>(id)))] = id;
    for (const char* piece :
         {"{\"",  "\":", "\",", "\"}", "\"]", "},",     "}}",       "]]",  "\"\"",    "ab",   "abc", "aaaa", "true",
          "null", "12",  "00",  ".5",  "é",   "\xA9\"", "\xF0\x9F", "\\u", "\\ud83d", "\n  ", "</",  "l>"}) {
      vocabulary[spell_bytes(piece)] = id++;
    }
    Json file = Json::parse(R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false},
                                "model": {"merges": []}})");
    file["model"]["vocab"] = vocabulary;
    file["added_tokens"] = {{{"id", id + 1}, {"content", "<call>"}, {"special", true}},
                            {{"id", id + 2}, {"content", "</call>"}, {"special", true}}};
    const TempFolder folder;
    folder.write("tokenizer.json", file.dump());
    return Tokenizer(Checkpoint(folder.path(), Parts::text_only));
  }();
  return tokenizer;
}

inline TokenConstraint constraint_of(GrammarBuilder& builder, GrammarBuilder::Rule root) {
  static const auto trie = std::make_shared<const TokenTrie>(small_tokenizer());
  return {std::move(builder).build(root), trie};
}

/// Whether every byte was allowed.
inline bool feed(TokenConstraint& constraint, std::string_view text) {
  for (const char byte : text) {
    if (!constraint.allows(static_cast<uint8_t>(byte))) return false;
    constraint.accept(static_cast<uint8_t>(byte));
  }
  return true;
}

inline bool matches(TokenConstraint constraint, std::string_view text) {
  return feed(constraint, text) && constraint.can_end();
}

/// Draws under the mask, with a liking for tokens that close things. Empty if the text grows too long.
inline std::optional<std::string> random_walk(TokenConstraint constraint, std::mt19937& random) {
  const Tokenizer& tokenizer = small_tokenizer();
  std::string text;
  while (text.size() < 1000) {
    if (constraint.must_end() || (constraint.can_end() && random() % 4 == 0)) return text;
    std::vector<float> logits(tokenizer.size());
    constraint.mask(logits);
    std::vector<Token> lots;
    for (Token token = 0; token < static_cast<Token>(logits.size()); ++token) {
      EXPECT_EQ(logits[token] == 0, constraint.allows(token)) << token << " after " << text;
      const bool closes = tokenizer.piece(token).find_first_of("\"]},@.") != std::string_view::npos;
      if (logits[token] == 0) lots.insert(lots.end(), closes ? 8 : 1, token);
    }
    if (lots.empty()) {
      ADD_FAILURE() << "a dead end after " << text;
      break;
    }
    const Token token = lots[random() % lots.size()];
    constraint.accept(token);
    text += tokenizer.piece(token);
  }
  return std::nullopt;
}

}  // namespace lowbit

#include "text/named_tokens.h"

#include <optional>
#include <utility>

#include <nlohmann/json.hpp>

#include "io/checkpoint.h"

namespace lowbit {
namespace {

/// A token is a string, or an object with a "content".
std::optional<NamedToken> named_token(const Json& token) {
  const Json& content = token.is_object() ? member(token, "content") : token;
  if (!content.is_string()) return std::nullopt;
  return NamedToken{content.get<std::string>(), member(token, "lstrip") == true, member(token, "rstrip") == true,
                    member(token, "single_word") == true};
}

void add_named_tokens(const Json& settings, NamedTokens& tokens) {
  if (!settings.is_object()) return;
  for (const auto& [name, value] : settings.get_ref<const Json::object_t&>()) {
    if (name.ends_with("_token")) {
      if (auto token = named_token(value)) tokens.by_role[name] = std::move(*token);
    } else if (value.is_array() && (name == "additional_special_tokens" || name == "extra_special_tokens")) {
      for (const Json& item : value) {
        if (auto token = named_token(item)) tokens.others.push_back(std::move(*token));
      }
    }
  }
}

}  // namespace

NamedTokens read_named_tokens(const Checkpoint& folder, const Json& config) {
  // As in transformers, special_tokens_map.json overrides only an old config without "added_tokens_decoder".
  const Json map = folder.read_json("special_tokens_map.json");
  const bool config_wins = config.contains("added_tokens_decoder");
  NamedTokens tokens;
  add_named_tokens(member(config, "extra_special_tokens"), tokens);
  add_named_tokens(config_wins ? map : config, tokens);
  add_named_tokens(config_wins ? config : map, tokens);
  return tokens;
}

}  // namespace lowbit

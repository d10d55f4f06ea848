#pragma once

#include <optional>
#include <string_view>

#include "io/json.h"
#include "text/jinja/value.h"

// A conversation in OpenAI's form, checked and turned into template values whose strings are marked as the user's.
namespace lowbit {

/// Plain role names stay unmarked, because templates build special tokens from them: '<|' + role + '|>'.
jinja::Value messages_value(const Json& messages);
jinja::Value tools_value(const Json& tools);

/// The checked messages with each list of text parts joined into a string. Nothing if there is no such list.
std::optional<jinja::Value> with_joined_parts(const jinja::Value& messages);

/// The checked messages with `suffix` after the text of each of the user's.
jinja::Value with_user_suffix(const jinja::Value& messages, std::string_view suffix);

}  // namespace lowbit

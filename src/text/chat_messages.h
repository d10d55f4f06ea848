#pragma once

#include <optional>
#include <string_view>

#include "io/json.h"
#include "text/jinja/value.h"

namespace lowbit {

// A conversation in OpenAI's form, checked and turned into template values whose strings are marked with their Author.

/// An Error unless this is an array of messages.
void check_messages(const Json& messages);

/// The author of the text of a message in this role.
jinja::Author author_of_role(std::string_view role);

/// For a checked message. Plain role names count as the template's own text, because templates build special tokens
/// from them: '<|' + role + '|>'.
jinja::Dict message_value(const Json& message);
jinja::Value messages_value(const Json& messages);
jinja::Value tools_value(const Json& tools);

/// The checked messages with each list of text parts joined into a string. Nothing if there is no such list,
/// or if one has a picture.
std::optional<jinja::Value> with_joined_parts(const jinja::Value& messages);

/// The checked messages with `suffix` after the text of each of the user's.
jinja::Value with_user_suffix(const jinja::Value& messages, std::string_view suffix);

}  // namespace lowbit

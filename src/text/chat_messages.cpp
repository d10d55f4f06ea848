#include "text/chat_messages.h"

#include <algorithm>
#include <limits>
#include <string>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/jinja/strings.h"

namespace lowbit {
namespace {

using jinja::Author;
using jinja::Dict;
using jinja::Items;
using jinja::Kind;
using jinja::List;
using jinja::Text;
using jinja::Value;

constexpr int kMaxDepth = 128;

Value to_value(const Json& json, Author author, int depth) {
  if (depth > kMaxDepth) fail("the messages or tools nest more than {} levels deep", kMaxDepth);
  if (json.is_string()) return Text(json.get_ref<const std::string&>(), author);
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number_unsigned() && json.get<uint64_t>() > uint64_t{std::numeric_limits<int64_t>::max()}) {
    return Text(json.dump(), author);  // A template's integers are signed, and a float would change the digits.
  }
  if (json.is_number()) return json.get<int64_t>();
  if (json.is_array()) {
    Items items;
    for (const Json& item : json) items.push_back(to_value(item, author, depth + 1));
    return List{std::move(items)};
  }
  if (!json.is_object()) return jinja::None();
  Dict::Entries entries;
  for (const auto& [key, item] : json.get_ref<const Json::object_t&>()) {
    entries.emplace_back(Text(key, Author::user), to_value(item, author, depth + 1));
  }
  return Dict(std::move(entries));
}

/// `object[key]`, or None if it is absent or `object` is not a dict.
Value field(const Value& object, std::string_view key) {
  const Value* found = object.is(Kind::dict) ? object.dict().find(Text(key)) : nullptr;
  return found ? *found : jinja::None();
}

bool is_array_of_objects(const Json& value) {
  return value.is_array() && std::all_of(value.begin(), value.end(), [](const Json& item) { return item.is_object(); });
}

bool is_plain_name(std::string_view name) {
  return name.size() <= 32 && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string_view::npos;
}

void check_part(const Json& part, size_t number) {
  const Json& type = member(part, "type");
  // The form that a picture has once its data has been taken out.
  if (type == "image" && member(part, "picture").is_number_unsigned()) return;
  if (type.is_string() && type != "text" && is_plain_name(type.get_ref<const std::string&>())) {
    fail("message {} has content of type '{}'; only text is supported", number, type.get<std::string>());
  }
  if (type != "text" || !member(part, "text").is_string()) {
    fail(R"(each part of message {} must be {{"type": "text", "text": "..."}})", number);
  }
}

void check_message(const Json& message, size_t number) {
  if (!message.is_object()) fail(R"(message {} must be an object with a "role" and a "content")", number);
  const Json& role = member(message, "role");
  if (!role.is_string() || role.get_ref<const std::string&>().empty())
    fail(R"(message {} needs a "role", such as "user")", number);
  const Json& calls = member(message, "tool_calls");
  if (!calls.is_null() && !is_array_of_objects(calls)) {
    fail(R"("tool_calls" of message {} must be an array of objects)", number);
  }
  const Json& content = member(message, "content");
  if (content.is_array()) {
    for (const Json& part : content) check_part(part, number);
  } else if (content.is_null()) {
    if (calls.empty()) fail(R"(message {} needs a "content")", number);
  } else if (!content.is_string() && role != "tool" && role != "ipython") {
    fail(R"("content" of message {} must be a string or an array of text parts)", number);
  }
}

Value with_field(const Value& message, std::string_view key, Value value) {
  Dict changed = message.dict();
  changed.set(Text(key), std::move(value));
  return changed;
}

}  // namespace

void check_messages(const Json& messages) {
  if (!messages.is_array() || messages.empty()) fail("the messages must be an array of at least one message");
  for (size_t index = 0; index < messages.size(); ++index) check_message(messages[index], index + 1);
}

Author author_of_role(std::string_view role) {
  return role == "system" || role == "developer" || role == "assistant" ? Author::app : Author::user;
}

Dict message_value(const Json& message) {
  const auto& role = message["role"].get_ref<const std::string&>();
  Dict::Entries entries;
  for (const auto& [key, item] : message.get_ref<const Json::object_t&>()) {
    Author author = key == "content" ? author_of_role(role) : Author::user;
    if (key == "role" && is_plain_name(role)) author = Author::model;
    entries.emplace_back(Text(key, Author::user), to_value(item, author, 1));
  }
  return Dict(std::move(entries));
}

Value messages_value(const Json& messages) {
  check_messages(messages);
  Items values;
  for (const Json& message : messages) values.emplace_back(message_value(message));
  return List{std::move(values)};
}

Value tools_value(const Json& tools) {
  if (!tools.is_null() && !is_array_of_objects(tools)) fail("the tools must be an array of objects");
  return to_value(tools, Author::user, 0);
}

std::optional<Value> with_joined_parts(const Value& messages) {
  Items joined = messages.list().items;
  bool changed = false;
  for (Value& message : joined) {
    const Value content = field(message, "content");
    if (!content.is(Kind::list)) continue;
    Items texts;
    for (const Value& part : content.list().items) {
      if (!field(part, "text").is(Kind::string)) return std::nullopt;
      texts.push_back(field(part, "text"));
    }
    message = with_field(message, "content", join(texts, Text("\n", Author::user)));
    changed = true;
  }
  if (!changed) return std::nullopt;
  return List{std::move(joined)};
}

Value with_user_suffix(const Value& messages, std::string_view suffix) {
  Items changed = with_joined_parts(messages).value_or(messages).list().items;
  for (Value& message : changed) {
    const Value content = field(message, "content");
    if (!equal(field(message, "role"), Text("user")) || !content.is(Kind::string)) continue;
    message = with_field(message, "content", content.text() + Text(suffix));
  }
  return List{std::move(changed)};
}

}  // namespace lowbit

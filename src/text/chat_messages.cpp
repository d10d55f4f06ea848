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

Value to_value(const Json& json, int depth = 0) {
  if (depth > kMaxDepth) fail("the messages or tools nest more than {} levels deep", kMaxDepth);
  if (json.is_string()) return Text(json.get_ref<const std::string&>(), Author::user);
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number_unsigned() && json.get<uint64_t>() > uint64_t{std::numeric_limits<int64_t>::max()}) {
    fail("the integer {} is too large for a chat template; write it as a string", json.get<uint64_t>());
  }
  if (json.is_number()) return json.get<int64_t>();
  if (json.is_array()) {
    Items items;
    for (const Json& item : json) items.push_back(to_value(item, depth + 1));
    return List{std::move(items)};
  }
  if (!json.is_object()) return jinja::None();
  Dict::Entries entries;
  for (const auto& [key, item] : json.get_ref<const Json::object_t&>()) {
    entries.emplace_back(Text(key, Author::user), to_value(item, depth + 1));
  }
  return Dict(std::move(entries));
}

/// `object[key]`, or None if it is absent or `object` is not a dict.
Value field(const Value& object, std::string_view key) {
  const Value* found = object.is(Kind::dict) ? object.dict().find(Text(key)) : nullptr;
  return found ? *found : jinja::None();
}

bool is_list_of_dicts(const Value& value) {
  return value.is(Kind::list) && std::all_of(value.list().items.begin(), value.list().items.end(),
                                             [](const Value& item) { return item.is(Kind::dict); });
}

bool is_plain_name(std::string_view name) {
  return name.size() <= 32 && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string_view::npos;
}

void check_part(const Value& part, size_t number) {
  const Value type = field(part, "type");
  if (type.is(Kind::string) && type.text().view() != "text" && is_plain_name(type.text().view())) {
    fail("message {} has content of type '{}'; only text is supported", number, type.text().view());
  }
  if (!equal(type, Text("text")) || !field(part, "text").is(Kind::string)) {
    fail(R"(each part of message {} must be {{"type": "text", "text": "..."}})", number);
  }
}

void check_message(const Value& message, size_t number) {
  if (!message.is(Kind::dict)) fail(R"(message {} must be an object with a "role" and a "content")", number);
  const Value role = field(message, "role");
  if (!role.is(Kind::string) || !role.is_true()) fail(R"(message {} needs a "role", such as "user")", number);
  const Value calls = field(message, "tool_calls");
  if (!calls.is(Kind::none) && !is_list_of_dicts(calls)) {
    fail(R"("tool_calls" of message {} must be an array of objects)", number);
  }
  const Value content = field(message, "content");
  if (content.is(Kind::list)) {
    for (const Value& part : content.list().items) check_part(part, number);
  } else if (content.is(Kind::none)) {
    if (!calls.is_true()) fail(R"(message {} needs a "content")", number);
  } else if (!content.is(Kind::string) && role.text().view() != "tool" && role.text().view() != "ipython") {
    fail(R"("content" of message {} must be a string or an array of text parts)", number);
  }
}

Value with_field(const Value& message, std::string_view key, Value value) {
  Dict changed = message.dict();
  changed.set(Text(key), std::move(value));
  return changed;
}

}  // namespace

Value messages_value(const Json& messages) {
  if (!messages.is_array() || messages.empty()) fail("the messages must be an array of at least one message");
  Items checked;
  for (const Json& json : messages) {
    const Value message = to_value(json);
    check_message(message, checked.size() + 1);
    const Text role = field(message, "role").text();
    checked.push_back(is_plain_name(role.view()) ? with_field(message, "role", Text(role.view())) : message);
  }
  return List{std::move(checked)};
}

Value tools_value(const Json& tools) {
  Value value = to_value(tools);
  if (!value.is(Kind::none) && !is_list_of_dicts(value)) fail("the tools must be an array of objects");
  return value;
}

std::optional<Value> with_joined_parts(const Value& messages) {
  Items joined = messages.list().items;
  bool changed = false;
  for (Value& message : joined) {
    const Value content = field(message, "content");
    if (!content.is(Kind::list)) continue;
    Items texts;
    for (const Value& part : content.list().items) texts.push_back(field(part, "text"));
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

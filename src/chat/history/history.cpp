#include "chat/history/history.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "text/chat_messages.h"

namespace lowbit {
namespace {

std::string string_or_empty(const Json& value) {
  return value.is_string() ? value.get<std::string>() : "";
}

jinja::Text text_of_content(const Json& content, jinja::Author author, std::string_view picture_marker) {
  if (content.is_null() || content.is_string()) return jinja::Text(string_or_empty(content), author);
  if (!content.is_array()) return jinja::Text(spaced_json(content), author);
  jinja::TextBuilder text;
  bool follows_text = false;
  for (const Json& part : content) {
    const bool is_text = part["type"] == "text";
    if (std::exchange(follows_text, is_text) && is_text) text.append("\n", author);
    is_text ? text.append(string_or_empty(part["text"]), author) : text.append(picture_marker);
  }
  return jinja::Text(std::move(text));
}

/// OpenAI sends arguments as a string of JSON, and templates expect the object.
Json arguments_of(const Json& given) {
  if (given.is_null() || (given.is_string() && string_or_empty(given).empty())) return Json::object();
  if (!given.is_string()) return given;
  try {
    Json parsed = parse_json(given.get_ref<const std::string&>(), "arguments");
    return parsed.is_object() ? parsed : given;
  } catch (const Error&) {
    return given;
  }
}

PastCall read_call(const Json& call, size_t message_number) {
  const Json& function = call.contains("function") ? call["function"] : call;
  std::string name = string_or_empty(member(function, "name"));
  if (name.empty()) fail(R"(each call in message {} needs a "function" with a "name")", message_number);
  return {string_or_empty(member(call, "id")), std::move(name), arguments_of(member(function, "arguments"))};
}

PastMessage read_message(const Json& json, size_t number, const ChatTemplate& chat_template,
                         std::string_view picture_marker) {
  PastMessage message{.role = json["role"].get<std::string>(),
                      .call_id = string_or_empty(member(json, "tool_call_id"))};
  if (message.role == "developer" && !chat_template.mentions("developer")) message.role = "system";
  message.text = text_of_content(member(json, "content"), author_of_role(message.role), picture_marker);
  for (const Json& call : member(json, "tool_calls")) message.calls.push_back(read_call(call, number));
  for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
    const bool is_read =
        key == "role" || key == "tool_calls" || key == "tool_call_id" || (key == "content" && value.is_string());
    // Clients send null for these, and templates test only for the key.
    const bool is_absent = value.is_null() && (key == "content" || key == "name" || key == "reasoning_content");
    // The keys differ, so none needs looking up.
    if (!is_read && !is_absent) message.fields.get_ref<Json::object_t&>().push_back({key, value});
  }
  // gpt-oss and LFM have another name for it.
  if (message.fields.contains("reasoning_content") && !chat_template.mentions("reasoning_content")) {
    message.fields.emplace("thinking", Json(message.fields["reasoning_content"]));
  }
  return message;
}

/// Most templates show no ids, so a model can pair results with calls only by their order.
void pair_results(std::span<const PastCall> calls, std::span<PastMessage> results) {
  std::map<std::string_view, size_t> places;
  for (size_t place = 0; place < calls.size(); ++place) places.emplace(calls[place].id, place);
  std::set<std::string> answered;
  for (const PastMessage& result : results) answered.insert(result.call_id);
  // The calls without a result, under their tool's name and under "".
  std::map<std::string, std::deque<const PastCall*>> open;
  for (const PastCall& call : calls) {
    for (const std::string& name : {call.name, std::string()}) open[name].push_back(&call);
  }
  for (PastMessage& result : results) {
    const std::string name = string_or_empty(member(result.fields, "name"));
    for (auto& waiting = open[open.contains(name) ? name : ""]; result.call_id.empty() && !waiting.empty();
         waiting.pop_front()) {
      if (answered.insert(waiting.front()->id).second) result.call_id = waiting.front()->id;
    }
  }
  std::multimap<size_t, PastMessage> by_place;
  for (PastMessage& result : results) {
    const auto found = places.find(result.call_id);
    by_place.emplace(found != places.end() ? found->second : calls.size(), std::move(result));
  }
  auto next = results.begin();
  for (auto& [place, result] : by_place) *next++ = std::move(result);
}

void pair_calls_with_results(History& history) {
  size_t calls = 0;
  for (auto message = history.begin(); message != history.end(); ++message) {
    for (PastCall& call : message->calls) {
      if (call.id.empty()) call.id = numbered_call_id(calls);
      ++calls;
    }
    if (message->calls.empty()) continue;
    const auto end =
        std::find_if(message + 1, history.end(), [](const PastMessage& next) { return next.role != "tool"; });
    pair_results(message->calls, {message + 1, end});
  }
}

/// Digits alone, which no filter changes.
constexpr std::string_view kStandInPrefix = "730194628";
constexpr size_t kStandInDigits = 7;

size_t count_stand_ins(std::string_view text) {
  std::set<std::string_view> found;
  for (size_t at = text.find(kStandInPrefix); at != std::string_view::npos; at = text.find(kStandInPrefix, at + 1)) {
    found.insert(text.substr(at + kStandInPrefix.size(), kStandInDigits));
  }
  return found.size();
}

}  // namespace

void PastMessage::set_text(const jinja::Text& first, const jinja::Text& second) {
  text = first.empty() ? second : second.empty() ? first : first + jinja::Text("\n\n") + second;
  fields.erase("content");
}

History read_history(const Json& messages, const ChatTemplate& chat_template, std::string_view picture_marker) {
  check_messages(messages);
  History history;
  for (const Json& message : messages)
    history.push_back(read_message(message, history.size() + 1, chat_template, picture_marker));
  pair_calls_with_results(history);
  return history;
}

jinja::Value history_value(const History& history) {
  jinja::Items values;
  for (const PastMessage& message : history) {
    Json json = {{"role", message.role}, {"content", message.fields.value("content", Json())}};
    for (const auto& [key, value] : message.fields.get_ref<const Json::object_t&>()) {
      if (key != "content") json.get_ref<Json::object_t&>().push_back({key, value});
    }
    if (!message.call_id.empty()) json["tool_call_id"] = message.call_id;
    for (const PastCall& call : message.calls) {
      json["tool_calls"].push_back(
          {{"id", call.id}, {"type", "function"}, {"function", {{"name", call.name}, {"arguments", call.arguments}}}});
    }
    jinja::Dict value = message_value(json);
    if (json["content"].is_null()) value.set(jinja::Text("content"), message.text);
    values.emplace_back(std::move(value));
  }
  return jinja::List{std::move(values)};
}

std::string numbered_call_id(size_t number) {
  return fmt::format("call{:05}", (number + 1) % 100'000);
}

bool shows_all_of(const History& history, const ChatTemplate& chat_template, const ChatOptions& options) {
  size_t count = 0;
  const auto stand_in = [&] { return fmt::format("{}{:0{}}", kStandInPrefix, count++, kStandInDigits); };
  History outline = history;
  for (PastMessage& message : outline) {
    for (PastCall& call : message.calls)
      call.arguments = call.arguments.is_object() ? Json{{"a", stand_in()}} : Json(stand_in());
    if (message.text.empty()) continue;
    message.text = jinja::Text(stand_in());
    if (!message.fields.contains("content")) continue;
    Json& content = message.fields["content"];
    const Json part = {{"type", "text"}, {"text", message.text.view()}};
    content = content.is_array() ? Json::array({part}) : part;
  }
  try {
    return count_stand_ins(chat_template.render(history_value(outline), options).view()) >= count;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::too_long) throw;
    return false;
  }
}

}  // namespace lowbit

#include "chat/transcript.h"

#include <span>
#include <utility>

#include <nlohmann/json.hpp>

#include "chat/pictures.h"

namespace lowbit {
namespace {

/// Reads the members of one message.
class SavedMessage {
 public:
  SavedMessage(const Json& json, std::string name) : json_(json), name_(std::move(name)) {}

  void expect_role(std::string_view role) const {
    if (text_of(json_, "role") != role) fail("{} must be the {}'s, since the two take turns", name_, role);
  }

  /// Text parts are joined by line breaks. Without `pictures`, a picture is an Error.
  std::string content(std::vector<std::string>* pictures = nullptr) const {
    const Json& parts = member(json_, "content");
    if (!parts.is_array()) return parts.is_null() ? "" : text_of(json_, "content");
    std::string text;
    for (const Json& part : parts) {
      if (pictures != nullptr && member(part, "type") == "image_url") {
        pictures->push_back(text_of(member(part, "image_url"), "url"));
      } else {
        text += (text.empty() ? "" : "\n") + text_of(part, "text");
      }
    }
    return text;
  }

  ChatReply reply() const {
    const bool has_reasoning = !member(json_, "reasoning_content").is_null();
    ChatReply reply{has_reasoning ? text_of(json_, "reasoning_content") : "", content(), {}};
    for (const Json& call : member(json_, "tool_calls")) {
      const Json& function = member(call, "function");
      reply.calls.push_back({text_of(call, "id"), text_of(function, "name"), text_of(function, "arguments")});
    }
    return reply;
  }

 private:
  std::string text_of(const Json& object, const char* key) const {
    const Json& value = member(object, key);
    if (!value.is_string()) fail("{} needs a string as \"{}\"", name_, key);
    return value;
  }

  const Json& json_;
  std::string name_;
};

}  // namespace

Transcript Transcript::from_json(const Json& json, std::string_view origin) {
  const Json& messages = json.is_array() ? json : member(json, "messages");
  if (!messages.is_array()) fail(R"({} is no saved chat: it has no array of "messages")", origin);
  const auto message = [&](size_t index) {
    return SavedMessage(messages[index], fmt::format("message {} of {}", index + 1, origin));
  };
  Transcript transcript;
  if (!messages.empty() && member(messages[0], "role") == "system") transcript.system = message(0).content();
  for (size_t index = transcript.system ? 1 : 0; index < messages.size(); index += 2) {
    message(index).expect_role("user");
    if (index + 1 == messages.size()) fail("the last message of {} has no reply; remove it", origin);
    message(index + 1).expect_role("assistant");
    Turn& turn = transcript.turns.emplace_back();
    turn.user = message(index).content(&turn.pictures);
    turn.assistant = message(index + 1).reply();
  }
  return transcript;
}

Json Transcript::messages(size_t first_turn) const {
  Json messages = Json::array();
  if (system) messages.push_back({{"role", "system"}, {"content", *system}});
  for (const Turn& turn : std::span(turns).subspan(first_turn)) {
    messages.push_back({{"role", "user"}, {"content", content_with_pictures(turn.pictures, turn.user)}});
    messages.push_back(turn.assistant.message());
  }
  return messages;
}

}  // namespace lowbit

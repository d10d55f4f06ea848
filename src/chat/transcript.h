#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/events.h"

namespace lowbit {

struct Turn {
  std::string user;
  ChatReply assistant;
  std::vector<std::string> pictures{};  ///< The data URLs of the user's.
};

/// A conversation between a user and a model, as `chat` saves it.
struct Transcript {
  /// Reads OpenAI's messages, as an array or as {"messages": [...]}. After any system prompt, the user and the
  /// assistant must take turns. Anything else is an Error that names `origin` and the message.
  static Transcript from_json(const Json& json, std::string_view origin);

  /// OpenAI's messages, without the turns before `first_turn`.
  Json messages(size_t first_turn = 0) const;

  std::optional<std::string> system{};
  std::vector<Turn> turns{};
};

}  // namespace lowbit

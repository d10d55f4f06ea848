#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chat/chat_model.h"

namespace lowbit {

/// A chat that keeps its KV cache between turns. When the context fills, before or during a reply, the oldest turns are
/// dropped and the system prompt is kept. The sequence, the model and the speculator must outlive it.
class Conversation {
 public:
  /// `opening` has the settings of every turn, and the messages that are never dropped.
  Conversation(Sequence& sequence, const ChatModel& model, ChatRequest opening, Speculator* speculator = nullptr);

  struct Exchange {
    Reply reply;
    size_t dropped_turns;
  };
  /// Generates a reply and records the turn. An Error, or cancelling before any text, leaves the history unchanged.
  Exchange say(std::string_view text, const GenerationOptions& options, GenerationHooks hooks = {});

  /// Adds a picture to the next message. It is dropped if that message fails. An Error if the model takes none.
  void attach(std::string data_url);

  /// Forgets all but the system prompt.
  void clear() {
    turns_.clear();
    attached_.clear();
  }

  struct Turn {
    std::string user;
    ChatReply assistant;
    std::vector<std::string> pictures{};  ///< The data URLs of the user's.
  };
  std::span<const Turn> turns() const { return turns_; }

 private:
  ChatRequest request_from(size_t first_turn, const Json& message) const;
  std::vector<Token> drop_turns(size_t& first_turn, const Json& message, size_t limit) const;

  Sequence& sequence_;
  const ChatModel& model_;
  ChatRequest opening_;
  Speculator* speculator_;
  std::vector<Turn> turns_;
  std::vector<std::string> attached_;
};

}  // namespace lowbit

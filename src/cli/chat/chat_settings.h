#pragma once

#include <string_view>
#include <utility>

#include "chat/conversation.h"
#include "cli/flags/generation_flags.h"

namespace lowbit {

/// What /set changes in a chat: the sampling flags, under their names without dashes, and thinking.
class ChatSettings {
 public:
  /// The model and the conversation must outlive this.
  ChatSettings(GenerationFlags flags, const ChatModel& model, Conversation& conversation)
      : flags_(std::move(flags)), model_(model), conversation_(conversation) {}

  GenerationOptions options() const { return flags_.applied_to(model_.text().defaults()); }

  /// Takes "NAME VALUE", or Ollama's "parameter NAME VALUE". An Error changes nothing.
  void set(std::string_view text);
  void print_all() const;

 private:
  void set_thinking(std::string_view value);

  GenerationFlags flags_;
  const ChatModel& model_;
  Conversation& conversation_;
};

}  // namespace lowbit

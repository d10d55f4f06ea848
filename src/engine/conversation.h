#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/generate.h"
#include "engine/prompt.h"

namespace lowbit {

/// A chat that keeps its KV cache between turns. When the context fills, before or during a reply, the oldest turns are
/// dropped and the system prompt is kept. The sequence, tokenizer, template, tools and speculator must outlive it.
class Conversation {
 public:
  Conversation(Sequence& sequence, const Tokenizer& tokenizer, const ChatTemplate& chat_template,
               std::optional<std::string> system = {}, const ChatOptions& options = {},
               Speculator* speculator = nullptr);

  struct Exchange {
    Reply reply;
    size_t dropped_turns;
  };

  /// Generates a reply and records the turn. An Error, or cancelling before any text, leaves the history unchanged.
  Exchange say(std::string_view message, const GenerationOptions& options, GenerationHooks hooks = {});

  /// Forgets all but the system prompt.
  void clear() { turns_.clear(); }

  std::span<const Turn> turns() const { return turns_; }

 private:
  std::vector<Token> render(size_t first_turn, std::string_view message) const;
  std::vector<Token> drop_turns(size_t& first_turn, std::string_view message, size_t limit) const;

  Sequence& sequence_;
  const Tokenizer& tokenizer_;
  const ChatTemplate& template_;
  std::optional<std::string> system_;
  ChatOptions options_;
  Speculator* speculator_;
  std::vector<Turn> turns_;
};

}  // namespace lowbit

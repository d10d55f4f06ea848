#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chat/chat_model.h"
#include "chat/transcript.h"

namespace lowbit {

/// A chat that keeps its KV cache between turns. When the context fills, before or during a reply, the oldest turns are
/// dropped from the prompt, though not from the transcript. The sequence, the model and the speculator must outlive it.
class Conversation {
 public:
  /// `opening` has the settings of every turn, and the system prompt if there is one.
  Conversation(Sequence& sequence, const ChatModel& model, ChatRequest opening, Speculator* speculator = nullptr);

  struct Exchange {
    Reply reply;
    size_t dropped_turns;
  };
  /// Is called once the prompt is made, and gives the hooks for its reply.
  using MakeHooks = std::function<GenerationHooks(const PreparedChat& chat)>;

  /// Generates a reply and records the turn. An Error, or cancelling before any text, leaves the transcript unchanged.
  Exchange say(std::string_view text, const GenerationOptions& options, const MakeHooks& make_hooks);
  /// The same for the last message again. The new reply replaces the old one.
  Exchange retry(const GenerationOptions& options, const MakeHooks& make_hooks);

  /// Adds a picture to the next message. It is dropped if that message fails. An Error if the model takes none.
  void attach(std::string data_url);

  const Transcript& transcript() const { return transcript_; }
  void replace_transcript(Transcript transcript);
  void set_system(std::optional<std::string> system) { transcript_.system = std::move(system); }

  std::optional<bool> think() const { return settings_.think; }
  void set_think(bool think) { settings_.think = think; }

 private:
  /// `turn` has no reply yet.
  Exchange answer(Turn turn, const GenerationOptions& options, const MakeHooks& make_hooks);
  ChatRequest request_from(size_t first_turn, const Json& message) const;
  std::vector<Token> drop_turns(size_t& first_turn, const Json& message, size_t limit) const;

  Sequence& sequence_;
  const ChatModel& model_;
  Transcript transcript_;
  ChatRequest settings_;  ///< Without messages.
  Speculator* speculator_;
  size_t first_turn_ = 0;  ///< The oldest that is still in the prompt.
  std::vector<std::string> attached_;
};

}  // namespace lowbit

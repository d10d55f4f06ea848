#include "chat/conversation.h"

#include <optional>
#include <utility>

#include "chat/pictures.h"

namespace lowbit {

Conversation::Conversation(Sequence& sequence, const ChatModel& model, ChatRequest opening, Speculator* speculator)
    : sequence_(sequence), model_(model), opening_(std::move(opening)), speculator_(speculator) {}

void Conversation::attach(std::string data_url) {
  model_.text().tower_design();
  attached_.push_back(std::move(data_url));
}

Conversation::Exchange Conversation::say(std::string_view text, const GenerationOptions& options,
                                         GenerationHooks hooks) {
  std::vector<std::string> pictures = std::exchange(attached_, {});
  const Json message = content_with_pictures(pictures, text);
  size_t first_turn = 0;
  hooks.shorten_prompt = [&](size_t limit) -> std::optional<std::vector<Token>> {
    if (first_turn == turns_.size()) return std::nullopt;
    std::vector<Token> shorter = drop_turns(first_turn, message, limit);
    if (shorter.size() > limit) return std::nullopt;
    return shorter;
  };

  const size_t length = sequence_.context().max_length();
  PreparedChat chat = model_.prepare(request_from(0, message), options);
  std::vector<Token>& prompt = chat.prompt.ids;
  if (prompt.size() >= length && !turns_.empty()) prompt = drop_turns(first_turn, message, length);
  Reply reply = generate(sequence_, model_.text().tokenizer(), prompt, chat.options, hooks, speculator_);
  if (reply.finish == Finish::cancelled && reply.text.empty()) return {std::move(reply), 0};

  turns_.erase(turns_.begin(), turns_.begin() + static_cast<ptrdiff_t>(first_turn));
  turns_.push_back({std::string(text), chat.parse(reply.text), std::move(pictures)});
  return {std::move(reply), first_turn};
}

ChatRequest Conversation::request_from(size_t first_turn, const Json& message) const {
  ChatRequest request = opening_;
  for (const Turn& turn : turns().subspan(first_turn)) {
    request.add_content("user", content_with_pictures(turn.pictures, turn.user));
    request.messages.push_back(turn.assistant.message());
  }
  request.add_content("user", message);
  return request;
}

/// Drops at least one turn, and returns the new prompt. Everything after a dropped turn must be prefilled again, so
/// this frees an extra eighth of the context; otherwise a full conversation would pay that at every turn.
std::vector<Token> Conversation::drop_turns(size_t& first_turn, const Json& message, size_t limit) const {
  const size_t slack = sequence_.context().max_length() / 8;
  std::vector<Token> prompt;
  do {
    prompt = model_.prompt(request_from(++first_turn, message)).ids;
  } while (first_turn < turns_.size() && prompt.size() + slack > limit);
  return prompt;
}

}  // namespace lowbit

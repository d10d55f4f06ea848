#include "engine/conversation.h"

#include <utility>

namespace lowbit {

Conversation::Conversation(Sequence& sequence, const Tokenizer& tokenizer, const ChatTemplate& chat_template,
                           std::optional<std::string> system, const ChatOptions& options, Speculator* speculator)
    : sequence_(sequence),
      tokenizer_(tokenizer),
      template_(chat_template),
      system_(std::move(system)),
      options_(options),
      speculator_(speculator) {}

Conversation::Exchange Conversation::say(std::string_view message, const GenerationOptions& options,
                                         GenerationHooks hooks) {
  size_t first_turn = 0;
  hooks.shorten_prompt = [&](size_t limit) -> std::optional<std::vector<Token>> {
    if (first_turn == turns_.size()) return std::nullopt;
    std::vector<Token> shorter = drop_turns(first_turn, message, limit);
    if (shorter.size() > limit) return std::nullopt;
    return shorter;
  };

  const size_t length = sequence_.context().max_length();
  std::vector<Token> prompt = render(0, message);
  if (prompt.size() >= length && !turns_.empty()) prompt = drop_turns(first_turn, message, length);
  Reply reply = generate(sequence_, tokenizer_, prompt, options, hooks, speculator_);
  if (reply.finish == Finish::cancelled && reply.text.empty()) return {std::move(reply), 0};

  turns_.erase(turns_.begin(), turns_.begin() + static_cast<ptrdiff_t>(first_turn));
  turns_.push_back({std::string(message), reply.text});
  return {std::move(reply), first_turn};
}

std::vector<Token> Conversation::render(size_t first_turn, std::string_view message) const {
  return chat_prompt(template_, options_, system_, turns().subspan(first_turn), message).ids;
}

/// Drops at least one turn, and returns the new prompt. Everything after a dropped turn must be prefilled again, so
/// this frees an extra eighth of the context; otherwise a full conversation would pay that at every turn.
std::vector<Token> Conversation::drop_turns(size_t& first_turn, std::string_view message, size_t limit) const {
  const size_t slack = sequence_.context().max_length() / 8;
  std::vector<Token> prompt;
  do {
    prompt = render(++first_turn, message);
  } while (first_turn < turns_.size() && prompt.size() + slack > limit);
  return prompt;
}

}  // namespace lowbit

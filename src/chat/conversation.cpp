#include "chat/conversation.h"

#include <algorithm>

#include "chat/pictures.h"

namespace lowbit {

Conversation::Conversation(Sequence& sequence, const ChatModel& model, ChatRequest opening, Speculator* speculator)
    : sequence_(sequence),
      model_(model),
      transcript_(Transcript::from_json(std::exchange(opening.messages, Json::array()), "the opening")),
      settings_(std::move(opening)),
      speculator_(speculator) {}

void Conversation::attach(std::string data_url) {
  model_.text().tower_design();
  attached_.push_back(std::move(data_url));
}

void Conversation::replace_transcript(Transcript transcript) {
  if (std::ranges::any_of(transcript.turns, [](const Turn& turn) { return !turn.pictures.empty(); }))
    model_.text().tower_design();
  transcript_ = std::move(transcript);
  first_turn_ = 0;
  attached_.clear();
}

Conversation::Exchange Conversation::say(std::string_view text, const GenerationOptions& options,
                                         const MakeHooks& make_hooks) {
  return answer({std::string(text), {}, std::exchange(attached_, {})}, options, make_hooks);
}

Conversation::Exchange Conversation::retry(const GenerationOptions& options, const MakeHooks& make_hooks) {
  std::vector<Turn>& turns = transcript_.turns;
  if (turns.empty()) fail("there is no reply to write again");
  const size_t count = turns.size();
  const Turn last = std::move(turns.back());
  turns.pop_back();
  try {
    Exchange exchange = answer({last.user, {}, last.pictures}, options, make_hooks);
    if (turns.size() < count) turns.push_back(last);
    return exchange;
  } catch (const Error&) {
    turns.push_back(last);
    throw;
  }
}

Conversation::Exchange Conversation::answer(Turn turn, const GenerationOptions& options, const MakeHooks& make_hooks) {
  const Json message = content_with_pictures(turn.pictures, turn.user);
  const size_t turn_count = transcript_.turns.size();
  size_t first_turn = first_turn_;
  PreparedChat chat = model_.prepare(request_from(first_turn, message), options);
  GenerationHooks hooks = make_hooks(chat);
  hooks.shorten_prompt = [&](size_t limit) -> std::optional<std::vector<Token>> {
    if (first_turn == turn_count) return std::nullopt;
    std::vector<Token> shorter = drop_turns(first_turn, message, limit);
    if (shorter.size() > limit) return std::nullopt;
    return shorter;
  };

  const size_t length = sequence_.context().max_length();
  std::vector<Token>& prompt = chat.prompt.ids;
  if (prompt.size() >= length && first_turn < turn_count) prompt = drop_turns(first_turn, message, length);
  Reply reply = generate(sequence_, model_.text().tokenizer(), prompt, chat.options, hooks, speculator_);
  if (reply.finish == Finish::cancelled && reply.text.empty()) return {std::move(reply), 0};

  turn.assistant = chat.parse(reply.text);
  transcript_.turns.push_back(std::move(turn));
  const size_t dropped = first_turn - std::exchange(first_turn_, first_turn);
  return {std::move(reply), dropped};
}

ChatRequest Conversation::request_from(size_t first_turn, const Json& message) const {
  ChatRequest request = settings_;
  request.messages = transcript_.messages(first_turn);
  request.add_content("user", message);
  return request;
}

/// Drops at least one turn, and returns the new prompt. Everything after a dropped turn must be prefilled again, so
/// this frees an extra eighth of the context; otherwise a full conversation would pay that at every turn.
std::vector<Token> Conversation::drop_turns(size_t& first_turn, const Json& message, size_t limit) const {
  const size_t slack = sequence_.context().max_length() / 8;
  const auto prompt_from = [&](size_t turn) { return model_.prompt(request_from(turn, message)).ids; };
  // By bisection, since a transcript that was loaded may have thousands of turns too many.
  ++first_turn;
  for (size_t enough = transcript_.turns.size(); first_turn < enough;) {
    const size_t middle = first_turn + (enough - first_turn) / 2;
    if (prompt_from(middle).size() + slack > limit) {
      first_turn = middle + 1;
    } else {
      enough = middle;
    }
  }
  return prompt_from(first_turn);
}

}  // namespace lowbit

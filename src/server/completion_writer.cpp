#include "server/completion_writer.h"

#include <memory>
#include <utility>

#include "server/token_spelling.h"

namespace lowbit {

CompletionWriter::CompletionWriter(const ReplySpec& job, std::string echo, const Tokenizer& tokenizer)
    : tokenizer_(tokenizer),
      is_scored_(job.alternatives.has_value()),
      first_scored_(job.scores_prompt ? std::optional(job.prompt.front()) : std::nullopt),
      echoed_characters_(count_characters(echo)),
      echo_(std::move(echo)) {}

Choice CompletionWriter::whole(const ReplyEvent& events) {
  const bool is_first = !std::exchange(has_begun_, true);
  const std::string text = std::exchange(echo_, {}) + events.text;
  Choice choice{{{"text", text}, {"finish_reason", events.end ? Json(finish_reason(events.end->finish)) : Json()}}};
  if (!is_scored_) return choice;

  const auto entries = std::make_shared<const std::vector<Entry>>(entries_of(events, is_first, text));
  const auto add_array = [&](const char* name, auto value_of) {
    choice.logprobs.emplace_back(name, LazyArray{entries->size(), [entries, value_of](size_t index) {
                                                   return Json(value_of((*entries)[index]));
                                                 }});
  };
  add_array("tokens", [this](const Entry& entry) { return token_spelling(tokenizer_.piece(entry.token)); });
  add_array("token_logprobs",
            [](const Entry& entry) { return entry.score != nullptr ? Json(entry.score->log_probability) : Json(); });
  add_array("top_logprobs", [this](const Entry& entry) { return top_logprobs_of(entry); });
  add_array("text_offset", [](const Entry& entry) { return entry.offset; });
  return choice;
}

std::vector<CompletionWriter::Entry> CompletionWriter::entries_of(const ReplyEvent& event, bool is_first,
                                                                  std::string_view text) {
  std::vector<Entry> entries;
  const auto add = [&](Token token, const ScoredToken* score) {
    entries.push_back({token, score, offset_});
    const std::string_view piece = tokenizer_.piece(token);
    // An added BOS token is not in the prompt's text, so it does not advance the offset.
    const bool is_unseen = score == nullptr && !text.starts_with(piece) && tokenizer_.is_special(token);
    if (!is_unseen) offset_ += count_characters(characters_.push(piece));
  };
  if (is_first && first_scored_) {
    add(*first_scored_, nullptr);
    for (const ScoredToken& score : event.prompt_scores) add(score.token, &score);
    offset_ = echoed_characters_;
  }
  for (const ScoredToken& score : event.scores) add(score.token, &score);
  // Evaluation harnesses ask for one token, and drop the last entry whatever it is.
  if (first_scored_ && event.end && event.end->stop_token) add(event.end->stop_token->token, &*event.end->stop_token);
  return entries;
}

Json CompletionWriter::top_logprobs_of(const Entry& entry) const {
  Json likeliest;
  if (entry.score == nullptr) return likeliest;
  for (const TokenLogprob& other : entry.score->likeliest) {
    likeliest.emplace(token_spelling(tokenizer_.piece(other.token)), other.log_probability);
  }
  likeliest.emplace(token_spelling(tokenizer_.piece(entry.token)), entry.score->log_probability);
  return likeliest;
}

}  // namespace lowbit

#include "server/completion_writer.h"

#include <algorithm>
#include <utility>

#include "server/token_spelling.h"

namespace lowbit {

CompletionWriter::CompletionWriter(const Job& job, std::string echo, const Tokenizer& tokenizer)
    : tokenizer_(tokenizer),
      is_scored_(job.alternatives.has_value()),
      first_scored_(job.scores_prompt ? std::optional(job.prompt.front()) : std::nullopt),
      echoed_characters_(count_characters(echo)),
      text_(std::move(echo)),
      logprobs_(no_logprobs()) {}

std::vector<Json> CompletionWriter::take(const JobEvent& event) {
  const bool is_first = !std::exchange(has_begun_, true);
  text_ += event.text;
  Json logprobs = no_logprobs();
  if (is_first && first_scored_) {
    add_token(*first_scored_, nullptr, logprobs);
    for (const ScoredToken& score : event.prompt_scores) add_token(score.token, &score, logprobs);
    offset_ = echoed_characters_;
  }
  for (const ScoredToken& score : event.scores) add_token(score.token, &score, logprobs);
  // Evaluation harnesses ask for one token, and drop the last entry whatever it is.
  if (first_scored_ && event.end && event.end->stop_token) {
    add_token(event.end->stop_token->token, &*event.end->stop_token, logprobs);
  }
  for (const auto& column : logprobs.items()) {
    Json& all = logprobs_[column.key()];
    all.insert(all.end(), column.value().begin(), column.value().end());
  }
  if (event.end) finish_reason_ = finish_reason(event.end->finish);
  std::vector<Json> chunks;
  chunks.push_back({{"text", is_first ? text_ : event.text},
                    {"logprobs", std::move(logprobs)},
                    {"finish_reason", event.end ? Json(finish_reason_) : Json()}});
  return chunks;
}

Json CompletionWriter::whole() const {
  return {{"text", text_}, {"logprobs", logprobs_}, {"finish_reason", finish_reason_}};
}

Json CompletionWriter::no_logprobs() const {
  Json columns;
  if (!is_scored_) return columns;
  for (const char* name : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) columns[name] = Json::array();
  return columns;
}

void CompletionWriter::add_token(Token token, const ScoredToken* score, Json& logprobs) {
  const std::string_view piece = tokenizer_.piece(token);
  Json likeliest;
  if (score != nullptr) {
    for (const TokenChance& other : score->likeliest) {
      likeliest.emplace(token_spelling(tokenizer_.piece(other.token)), other.log_probability);
    }
    likeliest.emplace(token_spelling(piece), score->log_probability);
  }
  logprobs["tokens"].push_back(token_spelling(piece));
  logprobs["token_logprobs"].push_back(score != nullptr ? Json(score->log_probability) : Json());
  logprobs["top_logprobs"].push_back(std::move(likeliest));
  logprobs["text_offset"].push_back(offset_);
  // The token that begins a text is no part of the prompt as it was sent.
  const bool is_unseen = score == nullptr && !text_.starts_with(piece) && tokenizer_.is_special(token);
  if (!is_unseen) offset_ += count_characters(characters_.push(piece));
}

}  // namespace lowbit

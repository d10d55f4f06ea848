#include "server/chat_writer.h"

#include <utility>

#include "base/checksum.h"
#include "server/random_id.h"
#include "server/token_spelling.h"

namespace lowbit {
namespace {

/// Mistral's templates take no other length.
constexpr size_t kCallIdLength = 9;

uint64_t seed_of_ids(const Job& job) {
  const auto& seed = job.options.sampling.seed;
  return seed ? *seed ^ Checksum().add(std::as_bytes(std::span(job.prompt))).value() : std::random_device()();
}

Json chunk_choice(Json delta, Json logprobs = nullptr, Json finish_reason = nullptr) {
  return {{"delta", std::move(delta)}, {"logprobs", std::move(logprobs)}, {"finish_reason", std::move(finish_reason)}};
}

}  // namespace

ChatWriter::ChatWriter(const Job& job, ReplyParser parser, const Tokenizer& tokenizer)
    : parser_(std::move(parser)),
      tokenizer_(tokenizer),
      is_scored_(job.alternatives.has_value()),
      random_(seed_of_ids(job)) {}

std::vector<Json> ChatWriter::take(const JobEvent& event) {
  std::vector<Json> chunks;
  if (!std::exchange(has_begun_, true)) chunks.push_back(chunk_choice({{"role", "assistant"}, {"content", ""}}));

  const ReplyParts parts = event.end ? parser_.finish(event.text) : parser_.push(event.text);
  reasoning_ += parts.reasoning;
  content_ += parts.content;
  scores_.insert(scores_.end(), event.scores.begin(), event.scores.end());
  Json delta = Json::object();
  if (!parts.reasoning.empty()) delta["reasoning_content"] = parts.reasoning;
  if (!parts.content.empty()) delta["content"] = parts.content;
  if (!delta.empty() || !event.scores.empty()) chunks.push_back(chunk_choice(delta, logprobs_of(event.scores)));
  for (const ToolCall& call : parts.calls)
    chunks.push_back(chunk_choice({{"tool_calls", Json::array({add_call(call)})}}));

  if (event.end) {
    const bool has_called = !calls_.empty() && has_stopped(event.end->finish);
    finish_reason_ = has_called ? "tool_calls" : finish_reason(event.end->finish);
    chunks.push_back(chunk_choice(Json::object(), nullptr, finish_reason_));
  }
  return chunks;
}

Json ChatWriter::whole() const {
  const bool has_content = !content_.empty() || calls_.empty();
  Json message = {{"role", "assistant"}, {"content", has_content ? Json(content_) : Json()}};
  if (!reasoning_.empty()) message["reasoning_content"] = reasoning_;
  if (!calls_.empty()) message["tool_calls"] = calls_;
  return {{"message", message}, {"logprobs", logprobs_of(scores_)}, {"finish_reason", finish_reason_}};
}

Json ChatWriter::logprobs_of(const std::vector<ScoredToken>& scores) const {
  if (!is_scored_) return nullptr;
  Json content = Json::array();
  for (const ScoredToken& score : scores) {
    content.push_back(chance_of(score));
    Json& likeliest = content.back()["top_logprobs"] = Json::array();
    for (const TokenChance& other : score.likeliest) likeliest.push_back(chance_of(other));
  }
  return {{"content", std::move(content)}};
}

Json ChatWriter::chance_of(const TokenChance& chance) const {
  const std::string_view piece = tokenizer_.piece(chance.token);
  return {{"token", token_spelling(piece)},
          {"logprob", chance.log_probability},
          {"bytes", std::vector<uint8_t>(piece.begin(), piece.end())}};
}

/// Returns it as a stream has it.
Json ChatWriter::add_call(const ToolCall& call) {
  Json added = {{"id", random_id(kCallIdLength, random_)},
                {"type", "function"},
                {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
  calls_.push_back(added);
  added["index"] = calls_.size() - 1;
  return added;
}

}  // namespace lowbit

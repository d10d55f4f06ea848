#include "server/chat_writer.h"

#include <utility>

#include "base/checksum.h"
#include "server/random_id.h"
#include "server/token_spelling.h"

namespace lowbit {
namespace {

/// Mistral's templates take no other length.
constexpr size_t kCallIdLength = 9;

uint64_t seed_of_ids(const ReplySpec& job) {
  const auto& seed = job.options.sampling.seed;
  return seed ? *seed ^ Checksum().add(std::as_bytes(std::span(job.prompt))).value() : std::random_device()();
}

Json chunk_fields(Json delta, Json finish_reason = nullptr) {
  return {{"delta", std::move(delta)}, {"finish_reason", std::move(finish_reason)}};
}

}  // namespace

ChatWriter::ChatWriter(const ReplySpec& job, ReplyParser parser, const Tokenizer& tokenizer)
    : parser_(std::move(parser)),
      tokenizer_(tokenizer),
      is_scored_(job.alternatives.has_value()),
      random_(seed_of_ids(job)) {}

std::vector<Choice> ChatWriter::chunks(const ReplyEvent& event) {
  std::vector<Choice> chunks;
  if (!std::exchange(has_begun_, true)) chunks.push_back({chunk_fields({{"role", "assistant"}, {"content", ""}})});

  const ReplyParts parts = event.end ? parser_.finish(event.text) : parser_.push(event.text);
  Json delta = Json::object();
  if (!parts.reasoning.empty()) delta["reasoning_content"] = parts.reasoning;
  if (!parts.content.empty()) delta["content"] = parts.content;
  if (!delta.empty() || !event.scores.empty()) chunks.push_back(with_logprobs(chunk_fields(delta), event.scores));
  for (const ToolCall& call : parts.calls) {
    Json indexed = next_call(call);
    indexed["index"] = calls_ - 1;
    chunks.push_back({chunk_fields({{"tool_calls", Json::array({std::move(indexed)})}})});
  }
  if (event.end) chunks.push_back({chunk_fields(Json::object(), reason_for(*event.end))});
  return chunks;
}

Choice ChatWriter::whole(const ReplyEvent& events) {
  const ReplyParts parts = parser_.finish(events.text);
  const bool has_content = !parts.content.empty() || parts.calls.empty();
  Json message = {{"role", "assistant"}, {"content", has_content ? Json(parts.content) : Json()}};
  if (!parts.reasoning.empty()) message["reasoning_content"] = parts.reasoning;
  for (const ToolCall& call : parts.calls) message["tool_calls"].push_back(next_call(call));
  return with_logprobs({{"message", std::move(message)}, {"finish_reason", reason_for(*events.end)}}, events.scores);
}

Choice ChatWriter::with_logprobs(Json fields, const std::vector<ScoredToken>& scores) const {
  if (!is_scored_) return {std::move(fields)};
  const auto entry = [this, &scores](size_t index) {
    Json result = logprob_of(scores[index]);
    Json& likeliest = result["top_logprobs"] = Json::array();
    for (const TokenLogprob& other : scores[index].likeliest) likeliest.push_back(logprob_of(other));
    return result;
  };
  return {std::move(fields), {{"content", {scores.size(), entry}}}};
}

Json ChatWriter::logprob_of(const TokenLogprob& chance) const {
  const std::string_view piece = tokenizer_.piece(chance.token);
  return {{"token", token_spelling(piece)},
          {"logprob", chance.log_probability},
          {"bytes", std::vector<uint8_t>(piece.begin(), piece.end())}};
}

Json ChatWriter::next_call(const ToolCall& call) {
  ++calls_;
  return {{"id", random_id(kCallIdLength, random_)},
          {"type", "function"},
          {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
}

const char* ChatWriter::reason_for(const ReplyEnd& end) const {
  return calls_ > 0 && has_stopped(end.finish) ? "tool_calls" : finish_reason(end.finish);
}

}  // namespace lowbit

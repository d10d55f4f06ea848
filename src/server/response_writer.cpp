#include "server/response_writer.h"

#include <random>
#include <utility>

#include <fmt/chrono.h>

#include "chat/random_id.h"

namespace lowbit {

Json Usage::timings() const {
  Json timings = {{"cache_n", cached_tokens}};
  const auto add = [&](const std::string& phase, size_t tokens, double seconds) {
    const auto count = static_cast<double>(tokens);
    timings[phase + "_n"] = tokens;
    timings[phase + "_ms"] = 1000 * seconds;
    timings[phase + "_per_token_ms"] = tokens > 0 ? 1000 * seconds / count : 0;
    timings[phase + "_per_second"] = seconds > 0 ? count / seconds : 0;
  };
  add("prompt", prompt_tokens - cached_tokens, prefill_seconds);
  add("predicted", reply_tokens, decode_seconds);
  return timings;
}

ChatResponseWriter::ChatResponseWriter(const PreparedChat& chat, bool streams, const SharedAccount& account)
    : parser_(chat.parser()), streams_(streams), warnings_(chat.warnings), memory_(account, "the reply") {}

void ChatResponseWriter::write(size_t /*job*/, const ReplyEvent& event, JsonStream& out) {
  // The folded reply, a protocol's own copy, and that copy serialized.
  constexpr size_t kCopiesOfText = 4;
  memory_.grow(kCopiesOfText * event.text.size());
  if (!std::exchange(has_started_, true)) write_start(out);
  if (event.end) end_ = *event.end;
  for (const ChatEvent& parsed : event.end ? parser_.finish(event.text) : parser_.push(event.text)) {
    reply_.add(parsed);
    if (!streams_) continue;
    if (std::holds_alternative<CallCut>(parsed)) has_streamed_cut_call_ = true;
    write_event(parsed, out);
  }
  if (!streams_) replay(out);
}

bool ChatResponseWriter::is_complete() const {
  return has_stopped(end_.finish) && !has_streamed_cut_call_;
}

void ChatResponseWriter::replay(JsonStream& out) {
  if (!reply_.reasoning.empty()) write_event(ReasoningDelta{reply_.reasoning}, out);
  if (!reply_.content.empty()) write_event(TextDelta{reply_.content}, out);
  for (const ToolCall& call : reply_.calls) {
    write_event(CallStarted{call.id, call.name}, out);
    write_event(CallArguments{call.arguments}, out);
    write_event(CallEnded{}, out);
  }
}

Json ChatResponseWriter::with_warnings(Json object) {
  if (!warnings_.empty()) object["warnings"] = std::exchange(warnings_, {});
  return object;
}

std::string utc_time(std::time_t time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(time));
}

std::string fresh_id(std::string_view prefix) {
  std::random_device device;
  std::seed_seq seeds{device(), device(), device(), device()};
  std::mt19937_64 random(seeds);
  return std::string(prefix) + random_id(24, random);
}

}  // namespace lowbit

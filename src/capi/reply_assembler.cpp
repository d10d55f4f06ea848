#include "capi/reply_assembler.h"

#include <random>
#include <utility>
#include <variant>

#include <nlohmann/json.hpp>

#include "capi/boundary.h"

namespace lowbit::capi {
namespace {

static_assert(LOWBIT_FINISH_STOP_TOKEN == static_cast<int>(Finish::stop_token) &&
              LOWBIT_FINISH_STOP_STRING == static_cast<int>(Finish::stop_string) &&
              LOWBIT_FINISH_MAX_TOKENS == static_cast<int>(Finish::max_tokens) &&
              LOWBIT_FINISH_CONTEXT_FULL == static_cast<int>(Finish::context_full) &&
              LOWBIT_FINISH_CANCELLED == static_cast<int>(Finish::cancelled));

PreparedChat with_a_seed(PreparedChat chat) {
  std::optional<uint64_t>& seed = chat.options.sampling.seed;
  if (!seed) seed = std::random_device()();
  return chat;
}

struct KindAndText {
  using Result = std::pair<int32_t, std::string>;

  Result operator()(const ReasoningDelta& event) const { return {LOWBIT_EVENT_REASONING, event.text}; }
  Result operator()(const TextDelta& event) const { return {LOWBIT_EVENT_CONTENT, event.text}; }
  Result operator()(const CallStarted& /*event*/) const { return {LOWBIT_EVENT_CALL_STARTED, ""}; }
  Result operator()(const CallArguments& event) const { return {LOWBIT_EVENT_CALL_ARGUMENTS, event.json}; }
  Result operator()(const CallEnded& /*event*/) const { return {LOWBIT_EVENT_CALL_ENDED, ""}; }
  Result operator()(const CallCut& event) const { return {LOWBIT_EVENT_CALL_CUT, event.text}; }
};

}  // namespace

ReplyAssembler::ReplyAssembler(const lowbit_request& request, uint64_t id)
    : id_(id),
      chat_(with_a_seed(request.chat)),
      cache_scope_(request.cache_scope),
      parser_(chat_.parser()),
      message_(request.message_start) {}

ReplySpec ReplyAssembler::spec() const {
  return {.prompt = chat_.prompt.ids, .options = chat_.options, .cache_scope = cache_scope_};
}

void ReplyAssembler::add_text(std::string_view text, const lowbit_listener& listener) {
  if (text.empty()) return;
  reply_.text += text;
  send(event_of(LOWBIT_EVENT_TEXT, std::string(text)), listener);
  add_parsed(parser_.push(text), listener);
}

void ReplyAssembler::finish(Reply reply, const lowbit_listener& listener) {
  has_ended_ = true;
  reply_ = std::move(reply);
  add_parsed(parser_.finish(), listener);
  for (const ToolCall& call : message_.calls) {
    calls_.push_back({call.id.c_str(), call.name.c_str(), call.arguments.c_str()});
  }
  message_json_ = message_.message().dump(-1, ' ', false, Json::error_handler_t::replace);
  result_ = {.size = sizeof(lowbit_reply),
             .text = reply_.text.c_str(),
             .text_length = reply_.text.size(),
             .tokens = reply_.ids.data(),
             .token_count = reply_.ids.size(),
             .prompt_tokens = chat_.prompt.ids.size(),
             .reused_tokens = reply_.reused_tokens,
             .seed = *chat_.options.sampling.seed,
             .prefill_seconds = reply_.prefill.seconds,
             .decode_seconds = reply_.decode.seconds,
             .finish = static_cast<int32_t>(reply_.finish),
             .drafted_tokens = reply_.drafts.drafted,
             .accepted_tokens = reply_.drafts.accepted,
             .content = message_.content.c_str(),
             .content_length = message_.content.size(),
             .reasoning = message_.reasoning.c_str(),
             .reasoning_length = message_.reasoning.size(),
             .tool_calls = calls_.data(),
             .tool_call_count = calls_.size(),
             .message_json = message_json_.c_str()};
  const std::string no_text;
  lowbit_event end = event_of(LOWBIT_EVENT_END, no_text);
  end.reply = &result_;
  send(end, listener);
}

void ReplyAssembler::add_event(const ReplyEvent& event, const lowbit_listener& listener) {
  add_text(event.text, listener);
  if (!event.end) return;
  if (event.end->cause) return report_failure(event.end->cause, listener);
  Reply reply = std::move(reply_);
  reply.finish = event.end->finish;
  reply.reused_tokens = event.end->reused_tokens;
  reply.prefill.seconds = event.end->prefill_seconds;
  reply.decode.seconds = event.end->decode_seconds;
  finish(std::move(reply), listener);
}

void ReplyAssembler::add_parsed(const std::vector<ChatEvent>& events, const lowbit_listener& listener) {
  for (const ChatEvent& parsed : events) {
    const auto [kind, text] = std::visit(KindAndText(), parsed);
    // A cut removes its call from the message, so the listener is told first.
    if (kind != LOWBIT_EVENT_CALL_CUT) message_.add(parsed);
    lowbit_event event = event_of(kind, text);
    if (kind != LOWBIT_EVENT_REASONING && kind != LOWBIT_EVENT_CONTENT) {
      event.call_index = message_.calls.size() - 1;
      event.call_id = message_.calls.back().id.c_str();
      event.call_name = message_.calls.back().name.c_str();
    }
    send(event, listener);
    if (kind == LOWBIT_EVENT_CALL_CUT) message_.add(parsed);
  }
}

void ReplyAssembler::report_failure(const std::exception_ptr& cause, const lowbit_listener& listener) {
  has_ended_ = true;
  const lowbit_status status = guarded([&] { std::rethrow_exception(cause); });
  const std::string message = lowbit_last_error();
  lowbit_event event = event_of(LOWBIT_EVENT_FAILED, message);
  event.status = status;
  send(event, listener);
}

lowbit_event ReplyAssembler::event_of(int32_t kind, const std::string& text) const {
  return {.size = sizeof(lowbit_event),
          .request = id_,
          .kind = kind,
          .status = LOWBIT_OK,
          .text = text.c_str(),
          .text_length = text.size(),
          .call_index = 0,
          .call_id = "",
          .call_name = "",
          .reply = nullptr};
}

void ReplyAssembler::send(const lowbit_event& event, const lowbit_listener& listener) {
  const bool is_last = event.kind == LOWBIT_EVENT_END || event.kind == LOWBIT_EVENT_FAILED;
  if (listener.on_event == nullptr || (is_declined_ && !is_last)) return;
  if (listener.on_event(listener.user, &event) != 0) is_declined_ = true;
}

}  // namespace lowbit::capi

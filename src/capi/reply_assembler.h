#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include <lowbit.h>

#include "capi/request.h"
#include "engine/batching/reply_spec.h"

namespace lowbit::capi {

/// Parses one reply as it is generated, tells a listener of its events, and folds them into a lowbit_reply. It copies
/// what it needs of the request, and draws the seed if that has none, so that the ids of calls follow from it too.
class ReplyAssembler {
 public:
  /// `id` goes into every event.
  ReplyAssembler(const lowbit_request& request, uint64_t id);
  ReplyAssembler(const ReplyAssembler&) = delete;
  ReplyAssembler& operator=(const ReplyAssembler&) = delete;

  const PreparedChat& chat() const { return chat_; }
  ReplySpec spec() const;

  /// These two take the output of `generate`.
  void add_text(std::string_view text, const lowbit_listener& listener);
  void finish(Reply reply, const lowbit_listener& listener);

  /// These two take the output of a ReplyJob.
  void add_token(Token token) { reply_.ids.push_back(token); }
  void add_event(const ReplyEvent& event, const lowbit_listener& listener);

  uint64_t id() const { return id_; }
  /// Whether the listener has asked to cancel this reply.
  bool is_declined() const { return is_declined_; }
  bool has_ended() const { return has_ended_; }
  /// It is filled when the reply ends.
  const lowbit_reply& result() const { return result_; }

 private:
  void add_parsed(const std::vector<ChatEvent>& events, const lowbit_listener& listener);
  void report_failure(const std::exception_ptr& cause, const lowbit_listener& listener);
  lowbit_event event_of(int32_t kind, const std::string& text) const;
  void send(const lowbit_event& event, const lowbit_listener& listener);

  uint64_t id_;
  PreparedChat chat_;
  std::string cache_scope_;
  ReplyParser parser_;
  bool is_declined_ = false;
  bool has_ended_ = false;

  // `result_` points into these four.
  Reply reply_;
  ChatReply message_;
  std::vector<lowbit_tool_call> calls_;
  std::string message_json_;
  lowbit_reply result_{};
};

}  // namespace lowbit::capi

#pragma once

#include <ctime>
#include <string>
#include <string_view>
#include <vector>

#include "chat/chat_model.h"
#include "engine/batching/reply_spec.h"
#include "server/api_error.h"
#include "server/json_stream.h"

namespace lowbit {

/// The totals of a request. A prompt counts once, however many choices it has.
struct Usage {
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;
  size_t reply_tokens = 0;
  /// Of the slowest job, since they run side by side.
  double prefill_seconds = 0;
  double decode_seconds = 0;

  /// As llama-server's "timings".
  Json timings() const;
};

/// Writes a response in one protocol, framing included.
class ResponseWriter {
 public:
  virtual ~ResponseWriter() = default;

  /// For a stream, it gets each event as it comes. Otherwise it gets each job's events merged into one, job after job.
  /// The event lives until `out` has been read.
  virtual void write(size_t job, const ReplyEvent& event, JsonStream& out) = 0;
  virtual void write_end(const Usage& usage, JsonStream& out) = 0;

  // These are for streams alone.
  virtual const char* stream_type() const { return "text/event-stream"; }
  /// What ends a stream in place of `write_end`.
  virtual std::string error_event(const ApiError& error) = 0;
  /// What a stream sends during a long wait, or proxies would drop it.
  virtual std::string keep_alive() { return ":\n\n"; }
};

/// For a protocol whose response is one chat reply. It parses the reply, and folds it.
class ChatResponseWriter : public ResponseWriter {
 public:
  ChatResponseWriter(const PreparedChat& chat, bool streams, const SharedAccount& account);
  void write(size_t job, const ReplyEvent& event, JsonStream& out) final;

 protected:
  /// Called before the first event.
  virtual void write_start(JsonStream& /*out*/) {}
  /// Unless the response is streamed, the events are those of the folded reply, in which no call is cut.
  virtual void write_event(const ChatEvent& event, JsonStream& out) = 0;

  bool streams() const { return streams_; }
  const ChatReply& reply() const { return reply_; }
  const ReplyEnd& end() const { return end_; }
  /// Whether the reply has ended by a stop, and not inside a call that was streamed.
  bool is_complete() const;
  /// Adds the request's warnings, if there are any, to the first object that it is given.
  Json with_warnings(Json object);

 private:
  void replay(JsonStream& out);

  ReplyParser parser_;
  const bool streams_;
  std::vector<std::string> warnings_;
  MemoryLease memory_;
  bool has_started_ = false;
  bool has_streamed_cut_call_ = false;
  ChatReply reply_;
  ReplyEnd end_;
};

inline bool has_stopped(Finish finish) {
  return finish == Finish::stop_token || finish == Finish::stop_string;
}

/// As in 2026-01-31T09:30:00Z.
std::string utc_time(std::time_t time);

/// The prefix, and 24 random letters and digits.
std::string fresh_id(std::string_view prefix);

}  // namespace lowbit

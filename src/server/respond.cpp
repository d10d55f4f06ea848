#include "server/respond.h"

#include <ctime>
#include <deque>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/stopwatch.h"
#include "server/api_error.h"
#include "server/random_id.h"

namespace lowbit {
namespace {

constexpr std::chrono::milliseconds kHangUpCheck{20};
/// A stream that waits in the queue or in a long prefill sends a comment this often, or proxies would drop it.
constexpr double kKeepAliveSeconds = 10;
/// What nginx logs for a client that has left.
constexpr int kClientHasLeft = 499;
/// A response is serialized in pieces of about this size. One that fits a single piece gets a Content-Length.
constexpr size_t kPieceBytes = 65536;

/// A request whose jobs have been submitted.
class PendingResponse {
 public:
  PendingResponse(GenerationRequest request, RequestHandle handle, const HttpRequest& http,
                  const std::string& model_name, Metrics& metrics)
      : request_(std::move(request)),
        handle_(std::move(handle)),
        is_abandoned_(http.is_abandoned),
        metrics_(metrics),
        unfinished_(request_.writers.size()) {
    std::mt19937_64 random(std::random_device{}());
    envelope_ = unclosed({{"id", request_.names.id_prefix + random_id(24, random)},
                          {"object", request_.streams ? request_.names.chunk : request_.names.whole},
                          {"created", std::time(nullptr)},
                          {"model", model_name}});
  }

  ~PendingResponse() {
    if (unfinished_ > 0 && !has_failed_) metrics_.count_disconnect();
  }

  /// For a response that is not streamed: waits for every job, and leaves one delivery for each, in order.
  void collect() {
    std::deque<RequestHandle::Delivery> wholes;
    for (size_t job = 0; job < request_.writers.size(); ++job) wholes.push_back({job, {}});
    while (unfinished_ > 0) {
      if (auto delivery = receive()) wholes[delivery->job].event.append(std::move(delivery->event));
    }
    deliveries_ = std::move(wholes);
    open_message();
  }

  /// The next part of the response's body, or nothing after the last.
  std::optional<std::string> next_piece() {
    std::string piece;
    while (piece.size() < kPieceBytes && !is_sent()) {
      if (!unsent_.empty()) {
        unsent_.pop_into(piece);
        continue;
      }
      event_in_writing_ = {};
      if (!request_.streams) {
        write_whole_choice();
      } else if (piece.empty() || !deliveries_.empty() || unfinished_ == 0) {
        write_event();
      } else {
        break;
      }
    }
    return piece.empty() ? std::nullopt : std::optional(std::move(piece));
  }

  bool is_sent() const { return has_written_end_ && unsent_.empty(); }

 private:
  /// Returns the next event, waiting up to kHangUpCheck for one. Throws an ApiError if the request has to end.
  std::optional<RequestHandle::Delivery> receive() {
    if (deliveries_.empty()) {
      if (is_abandoned_()) throw ApiError(kClientHasLeft, "the client has closed the connection");
      deliveries_ = handle_.wait(kHangUpCheck);
      if (deliveries_.empty()) return std::nullopt;
    }
    RequestHandle::Delivery delivery = std::move(deliveries_.front());
    deliveries_.pop_front();
    if (delivery.event.end) finish(delivery.job, *delivery.event.end);
    if (!std::exchange(has_heard_, true)) metrics_.count_first_token(since_submitted_.seconds());
    return delivery;
  }

  void write_whole_choice() {
    const size_t job = deliveries_.front().job;
    event_in_writing_ = std::move(deliveries_.front().event);
    deliveries_.pop_front();
    write_choice(job, request_.writers[job]->whole(event_in_writing_));
    has_written_end_ = deliveries_.empty();
    if (has_written_end_) return close_message(usage());
    unsent_.push(",");
  }

  /// Waits until there is something to write: chunks, a comment that keeps the stream alive, an error, or the end.
  void write_event() {
    if (unfinished_ == 0) return write_end_of_stream();
    try {
      for (const Stopwatch silence; unsent_.empty();) {
        if (auto delivery = receive()) write_chunks(std::move(*delivery));
        if (unsent_.empty() && silence.seconds() > kKeepAliveSeconds) unsent_.push(":\n\n");
      }
    } catch (const ApiError& error) {
      has_written_end_ = true;
      unsent_.push(fmt::format("data: {}\n\n", serialized(error.json())));
    }
  }

  void write_chunks(RequestHandle::Delivery delivery) {
    event_in_writing_ = std::move(delivery.event);
    for (Choice& choice : request_.writers[delivery.job]->chunks(event_in_writing_)) {
      open_message();
      write_choice(delivery.job, std::move(choice));
      close_message();
    }
  }

  void write_end_of_stream() {
    has_written_end_ = true;
    if (request_.streams_usage) {
      open_message();
      close_message(usage());
    }
    unsent_.push("data: [DONE]\n\n");
  }

  void finish(size_t job, const ReplyEnd& end) {
    has_failed_ = end.finish == Finish::cancelled;
    if (end.is_over_budget) throw ApiError(503, end.error, "out_of_memory");
    if (!end.error.empty()) throw ApiError(500, end.error);
    if (has_failed_) throw ApiError(503, "the server is stopping", "shutting_down");
    --unfinished_;
    tokens_.reply_tokens += end.reply_tokens;
    if (job % request_.choices_per_prompt != 0) return;
    tokens_.prompt_tokens += end.prompt_tokens;
    tokens_.reused_tokens += end.reused_tokens;
  }

  void write_choice(size_t job, Choice choice) {
    Json fields = {{"index", job}};
    fields.update(choice.fields);
    unsent_.push(unclosed(fields) + R"(,"logprobs":)");
    const char* separator = "{";
    for (auto& [name, array] : choice.logprobs) {
      unsent_.push(fmt::format(R"({}"{}":)", std::exchange(separator, ","), name));
      unsent_.push(std::move(array));
    }
    unsent_.push(choice.logprobs.empty() ? "null}" : "}}");
  }

  Json usage() const {
    return {{"prompt_tokens", tokens_.prompt_tokens},
            {"completion_tokens", tokens_.reply_tokens},
            {"total_tokens", tokens_.prompt_tokens + tokens_.reply_tokens},
            {"prompt_tokens_details", {{"cached_tokens", tokens_.reused_tokens}}}};
  }

  /// A message is the whole response, or a chunk of a stream. Its choices go between these two calls.
  void open_message() { unsent_.push(fmt::format(R"({}{},"choices":[)", request_.streams ? "data: " : "", envelope_)); }

  /// The first message carries the warnings.
  void close_message(const Json& usage = nullptr) {
    std::string text = "]";
    if (!usage.is_null() || request_.streams_usage) text += R"(,"usage":)" + serialized(usage);
    if (!request_.warnings.empty()) text += R"(,"warnings":)" + serialized(std::exchange(request_.warnings, {}));
    unsent_.push(text + (request_.streams ? "}\n\n" : "}"));
  }

  GenerationRequest request_;
  RequestHandle handle_;
  const std::function<bool()> is_abandoned_;
  Metrics& metrics_;
  const Stopwatch since_submitted_{};
  std::string envelope_;
  std::deque<RequestHandle::Delivery> deliveries_;  ///< Events that were received but not yet written.
  ReplyEvent event_in_writing_;                     ///< `unsent_` refers to it.
  JsonStream unsent_;
  size_t unfinished_;
  ReplyEnd tokens_;
  bool has_heard_ = false;
  bool has_failed_ = false;
  bool has_written_end_ = false;
};

}  // namespace

HttpResponse respond_to(GenerationRequest request, const HttpRequest& http, const std::string& model_name,
                        Scheduler& scheduler, Metrics& metrics) {
  std::optional<RequestHandle> handle = scheduler.submit(std::move(request.jobs));
  if (!handle) throw ApiError(429, "the queue is full; try again shortly", "queue_full");
  const bool streams = request.streams;
  auto pending = std::make_shared<PendingResponse>(std::move(request), std::move(*handle), http, model_name, metrics);
  const auto next_piece = [pending] { return pending->next_piece(); };
  if (streams) {
    return {.content_type = "text/event-stream",
            .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}},
            .stream = next_piece};
  }
  pending->collect();
  HttpResponse response{.content_type = "application/json", .body = *next_piece()};
  if (!pending->is_sent()) response.stream = next_piece;
  return response;
}

}  // namespace lowbit

#include "server/respond.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "base/stopwatch.h"
#include "io/pictures/decode.h"

namespace lowbit {
namespace {

constexpr std::chrono::milliseconds kHangUpCheck{20};
constexpr double kKeepAliveSeconds = 10;
/// A response is serialized in pieces of about this size. One that fits a single piece gets a Content-Length.
constexpr size_t kPieceBytes = 65536;

bool is_bad_picture(const std::exception_ptr& cause) try {
  if (cause) std::rethrow_exception(cause);
  return false;
} catch (const BadPicture&) {
  return true;
} catch (...) {
  return false;
}

/// A request whose jobs have been submitted.
class PendingResponse {
 public:
  PendingResponse(GenerationRequest request, size_t jobs, RequestHandle handle, ModelLease model, HttpRequest& http,
                  Metrics& metrics)
      : model_(std::move(model)),
        request_(std::move(request)),
        handle_(std::move(handle)),
        http_(http),
        metrics_(metrics),
        unfinished_(jobs) {}

  ~PendingResponse() {
    if (unfinished_ > 0 && !has_failed_) metrics_.count_disconnect();
  }

  /// For a response that is not streamed: waits for every job, and leaves one delivery for each, in order.
  void collect() {
    std::deque<RequestHandle::Delivery> wholes;
    for (size_t job = 0; job < unfinished_; ++job) wholes.push_back({job, {}});
    while (unfinished_ > 0) {
      if (auto delivery = receive()) wholes[delivery->job].event.append(std::move(delivery->event));
    }
    deliveries_ = std::move(wholes);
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
        write_whole_job();
      } else if (piece.empty() || !deliveries_.empty() || unfinished_ == 0) {
        write_to_stream();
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
      if (http_.is_abandoned()) throw ApiError(kClientHasLeft, "the client has closed the connection");
      deliveries_ = handle_.wait(kHangUpCheck);
      if (deliveries_.empty()) return std::nullopt;
    }
    RequestHandle::Delivery delivery = std::move(deliveries_.front());
    deliveries_.pop_front();
    if (delivery.event.end) finish(delivery.job, *delivery.event.end);
    if (!std::exchange(has_heard_, true)) metrics_.count_first_token(since_submitted_.seconds());
    return delivery;
  }

  void write_whole_job() {
    if (deliveries_.empty()) return write_end();
    write(std::move(deliveries_.front()));
    deliveries_.pop_front();
  }

  /// Waits until there is something to write: events, a sign of life, an error, or the end.
  void write_to_stream() try {
    for (const Stopwatch silence; unsent_.empty() && !has_written_end_;) {
      if (unfinished_ == 0) return write_end();
      if (auto delivery = receive()) write(std::move(*delivery));
      if (unsent_.empty() && silence.seconds() > kKeepAliveSeconds) unsent_.push(request_.writer->keep_alive());
    }
  } catch (const std::exception&) {
    const ApiError error = current_api_error();
    has_written_end_ = true;
    http_.log_note += fmt::format(" error={}", error.status());
    unsent_.push(request_.writer->error_event(error));
  }

  void write(RequestHandle::Delivery delivery) {
    event_in_writing_ = std::move(delivery.event);
    request_.writer->write(delivery.job, event_in_writing_, unsent_);
  }

  void write_end() {
    has_written_end_ = true;
    http_.log_note +=
        fmt::format(" prompt={} cached={} reply={}", usage_.prompt_tokens, usage_.cached_tokens, usage_.reply_tokens);
    request_.writer->write_end(usage_, unsent_);
  }

  void finish(size_t job, const ReplyEnd& end) {
    has_failed_ = end.finish == Finish::cancelled;
    if (end.is_over_budget) throw ApiError(503, end.error, "out_of_memory");
    if (is_bad_picture(end.cause)) throw ApiError(400, end.error);
    if (!end.error.empty()) throw ApiError(500, end.error);
    if (has_failed_) throw ApiError(503, "the server is stopping", "shutting_down");
    --unfinished_;
    usage_.reply_tokens += end.reply_tokens;
    usage_.prefill_seconds = std::max(usage_.prefill_seconds, end.prefill_seconds);
    usage_.decode_seconds = std::max(usage_.decode_seconds, end.decode_seconds);
    if (job % request_.choices_per_prompt != 0) return;
    usage_.prompt_tokens += end.prompt_tokens;
    usage_.cached_tokens += end.reused_tokens;
  }

  /// First, since the writer uses the model's tokenizer.
  const ModelLease model_;
  GenerationRequest request_;
  RequestHandle handle_;
  HttpRequest& http_;
  Metrics& metrics_;
  const Stopwatch since_submitted_{};
  std::deque<RequestHandle::Delivery> deliveries_;  ///< Events that were received but not yet written.
  ReplyEvent event_in_writing_;                     ///< `unsent_` refers to it.
  JsonStream unsent_;
  size_t unfinished_;
  Usage usage_;
  bool has_heard_ = false;
  bool has_failed_ = false;
  bool has_written_end_ = false;
};

}  // namespace

HttpResponse respond_to(GenerationRequest request, ModelLease model, HttpRequest& http, Metrics& metrics) {
  const size_t jobs = request.jobs.size();
  std::optional<RequestHandle> handle = model->scheduler().submit(std::move(request.jobs));
  if (!handle) throw ApiError(429, "the queue is full; try again shortly", "queue_full");
  const bool streams = request.streams;
  const char* stream_type = request.writer->stream_type();
  auto pending =
      std::make_shared<PendingResponse>(std::move(request), jobs, std::move(*handle), std::move(model), http, metrics);
  const auto next_piece = [pending] { return pending->next_piece(); };
  if (streams) {
    return {.content_type = stream_type,
            .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}},
            .stream = next_piece};
  }
  pending->collect();
  HttpResponse response{.content_type = "application/json", .body = *next_piece()};
  if (!pending->is_sent()) response.stream = next_piece;
  return response;
}

}  // namespace lowbit

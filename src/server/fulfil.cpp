#include "server/fulfil.h"

#include <ctime>
#include <utility>

#include <nlohmann/json.hpp>

#include "engine/stopwatch.h"
#include "server/api_error.h"
#include "server/random_id.h"

namespace lowbit {
namespace {

constexpr std::chrono::milliseconds kHangUpCheck{20};
/// A stream that waits in the queue or on a long prompt says something this often, or proxies would drop it.
constexpr double kKeepAliveSeconds = 10;
/// What nginx logs for a client that has left.
constexpr int kClientHasLeft = 499;

std::string event_line(const Json& data) {
  return fmt::format("data: {}\n\n", serialized(data));
}

/// An order whose jobs have been submitted.
class Fulfilment {
 public:
  Fulfilment(Order order, Ticket ticket, const HttpRequest& request, const std::string& model_name, Metrics& metrics)
      : order_(std::move(order)),
        ticket_(std::move(ticket)),
        is_abandoned_(request.is_abandoned),
        metrics_(metrics),
        unfinished_(order_.writers.size()) {
    std::mt19937_64 random(std::random_device{}());
    envelope_ = {{"id", order_.names.id_prefix + random_id(24, random)},
                 {"object", order_.streams ? order_.names.chunk : order_.names.whole},
                 {"created", std::time(nullptr)},
                 {"model", model_name}};
  }

  ~Fulfilment() {
    if (unfinished_ > 0 && !has_failed_) metrics_.count_disconnect();
  }

  Json whole() {
    while (unfinished_ > 0) receive();
    Json choices = Json::array();
    for (size_t job = 0; job < order_.writers.size(); ++job)
      choices.push_back(indexed(job, order_.writers[job]->whole()));
    return message(std::move(choices), usage());
  }

  std::optional<std::string> next_events() {
    if (unfinished_ == 0 || has_sent_error_) return std::nullopt;
    std::string events;
    try {
      for (const Stopwatch silence; events.empty();) {
        for (Json& choice : receive()) events += event_line(message(Json::array({std::move(choice)})));
        if (events.empty() && silence.seconds() > kKeepAliveSeconds) events = ":\n\n";
      }
    } catch (const ApiError& error) {
      has_sent_error_ = true;
      return event_line(error.json());
    }
    if (unfinished_ > 0) return events;
    if (order_.streams_usage) events += event_line(message(Json::array(), usage()));
    return events + "data: [DONE]\n\n";
  }

 private:
  /// Waits a moment, and returns the choices of the chunks that came. An ApiError ends the order.
  std::vector<Json> receive() {
    if (is_abandoned_()) throw ApiError(kClientHasLeft, "the client has closed the connection");
    std::vector<Json> choices;
    for (const auto& [job, event] : ticket_.wait(kHangUpCheck)) {
      if (event.end) finish(job, *event.end);
      if (!std::exchange(has_heard_, true)) metrics_.count_first_token(since_submitted_.seconds());
      for (const Json& choice : order_.writers[job]->take(event)) choices.push_back(indexed(job, choice));
    }
    return choices;
  }

  void finish(size_t job, const JobEnd& end) {
    has_failed_ = end.finish == Finish::cancelled;
    if (!end.error.empty()) throw ApiError(500, end.error);
    if (has_failed_) throw ApiError(503, "the server is stopping", "shutting_down");
    --unfinished_;
    tokens_.reply_tokens += end.reply_tokens;
    if (job % order_.choices_per_prompt != 0) return;
    tokens_.prompt_tokens += end.prompt_tokens;
    tokens_.reused_tokens += end.reused_tokens;
  }

  static Json indexed(size_t job, const Json& choice) {
    Json result = {{"index", job}};
    result.update(choice);
    return result;
  }

  Json usage() const {
    return {{"prompt_tokens", tokens_.prompt_tokens},
            {"completion_tokens", tokens_.reply_tokens},
            {"total_tokens", tokens_.prompt_tokens + tokens_.reply_tokens},
            {"prompt_tokens_details", {{"cached_tokens", tokens_.reused_tokens}}}};
  }

  /// The first one carries the warnings.
  Json message(Json choices, Json usage = nullptr) {
    Json result = envelope_;
    result["choices"] = std::move(choices);
    if (!usage.is_null() || order_.streams_usage) result["usage"] = std::move(usage);
    if (!order_.warnings.empty()) result["warnings"] = std::exchange(order_.warnings, {});
    return result;
  }

  Order order_;
  Ticket ticket_;
  const std::function<bool()> is_abandoned_;
  Metrics& metrics_;
  const Stopwatch since_submitted_{};
  Json envelope_;
  size_t unfinished_;
  JobEnd tokens_;
  bool has_heard_ = false;
  bool has_failed_ = false;
  bool has_sent_error_ = false;
};

}  // namespace

HttpResponse fulfil(Order order, const HttpRequest& request, const std::string& model_name, Scheduler& scheduler,
                    Metrics& metrics) {
  std::optional<Ticket> ticket = scheduler.submit(std::move(order.jobs));
  if (!ticket) throw ApiError(429, "the queue is full; try again shortly", "queue_full");
  const bool streams = order.streams;
  auto fulfilment = std::make_shared<Fulfilment>(std::move(order), std::move(*ticket), request, model_name, metrics);
  if (!streams) return json_response(fulfilment->whole());
  return {.content_type = "text/event-stream",
          .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}},
          .stream = [fulfilment] { return fulfilment->next_events(); }};
}

}  // namespace lowbit

#include "server/metrics.h"

#include <fmt/format.h>

namespace lowbit {

void Metrics::count_response(std::string_view route, int status) {
  const std::scoped_lock lock(mutex_);
  ++responses_[{std::string(route), status}];
}

void Metrics::count_disconnect() {
  const std::scoped_lock lock(mutex_);
  ++disconnects_;
}

void Metrics::count_first_token(double seconds) {
  const std::scoped_lock lock(mutex_);
  ++first_tokens_;
  first_token_seconds_ += seconds;
  for (size_t bucket = 0; bucket < kBucketSeconds.size(); ++bucket) {
    if (seconds <= kBucketSeconds[bucket]) ++first_tokens_within_[bucket];
  }
}

std::string Metrics::text(const Scheduler::Statistics& engine, size_t request_bytes) const {
  std::string text;
  std::string_view name;
  const auto family = [&](std::string_view its_name, std::string_view type, std::string_view help) {
    name = its_name;
    text += fmt::format("# HELP lowbit_{0} {1}\n# TYPE lowbit_{0} {2}\n", name, help, type);
  };
  const auto sample = [&](std::string_view suffix, auto value) {
    text += fmt::format("lowbit_{}{} {}\n", name, suffix, value);
  };
  const auto single = [&](std::string_view its_name, auto value, std::string_view help) {
    family(its_name, its_name.ends_with("_total") ? "counter" : "gauge", help);
    sample("", value);
  };
  single("prompt_tokens_total", engine.tokens.prefilled, "Tokens of prompts that were computed.");
  single("cached_tokens_total", engine.tokens.reused, "Tokens of prompts that came from the cache.");
  single("generated_tokens_total", engine.tokens.generated, "Tokens of replies.");
  single("draft_tokens_total", engine.tokens.drafts.drafted, "Tokens that were drafted for speculation.");
  single("accepted_draft_tokens_total", engine.tokens.drafts.accepted, "Drafted tokens that were accepted.");
  single("busy_seconds_total", engine.busy_seconds, "Time with any choice running.");
  single("running_choices", engine.running_jobs, "Choices being computed.");
  single("waiting_choices", engine.waiting_jobs, "Choices in the queue.");
  single("kv_cache_bytes", engine.kv_bytes, "Keys and values of running choices and remembered prefixes.");
  single("request_memory_bytes", request_bytes, "Memory that requests hold outside the KV cache.");

  const std::scoped_lock lock(mutex_);
  single("disconnects_total", disconnects_, "Requests that ended before their replies did.");
  family("requests_total", "counter", "Responses, by route and status.");
  for (const auto& [key, count] : responses_) {
    sample(fmt::format(R"({{route="{}",status="{}"}})", key.first, key.second), count);
  }
  family("first_token_seconds", "histogram", "Time from the queue to a request's first text.");
  for (size_t bucket = 0; bucket < kBucketSeconds.size(); ++bucket) {
    sample(fmt::format(R"(_bucket{{le="{}"}})", kBucketSeconds[bucket]), first_tokens_within_[bucket]);
  }
  sample(R"(_bucket{le="+Inf"})", first_tokens_);
  sample("_sum", first_token_seconds_);
  sample("_count", first_tokens_);
  return text;
}

}  // namespace lowbit

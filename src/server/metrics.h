#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "engine/batching/scheduler.h"

namespace lowbit {

/// The server's Prometheus metrics. Thread-safe.
class Metrics {
 public:
  /// `route` is one of ours, never the client's own text.
  void count_response(std::string_view route, int status);
  void count_disconnect();
  void count_first_token(double seconds);

  std::string text(const Scheduler::Statistics& engine, size_t request_bytes) const;

 private:
  static constexpr std::array kBucketSeconds = {0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0};

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int>, size_t> responses_;
  size_t disconnects_ = 0;
  std::array<size_t, kBucketSeconds.size()> first_tokens_within_{};
  size_t first_tokens_ = 0;
  double first_token_seconds_ = 0;
};

}  // namespace lowbit

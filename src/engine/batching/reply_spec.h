#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "engine/batching/job.h"
#include "engine/batching/request_memory.h"
#include "engine/embedding/embedding_input.h"
#include "engine/generate.h"

namespace lowbit {

/// One reply to generate.
struct ReplySpec {
  std::vector<Token> prompt;
  GenerationOptions options;
  /// If set, each generated token gets its logprob and this many top logprobs.
  std::optional<size_t> alternatives{};
  /// Also returns the prompt's logprobs, so no cached prefix can be reused.
  bool scores_prompt = false;
  Job::Scope cache_scope = "";
  /// If set, the job's buffers and events are charged to this account. The job fails if the budget has no room.
  SharedAccount account{};
  AdapterMask adapters = 0;  ///< Those that the job has beside the context's own.
  /// If set, nothing is generated, and the job's one event has the prompt's embedding or score.
  std::optional<PoolingRequest> pooling{};

  /// The approximate size of a copy, in bytes.
  size_t footprint() const;
};

/// Log-probabilities are the model's own, before any bias, penalty, temperature or grammar.
struct TokenLogprob {
  Token token = 0;
  double log_probability = 0;
};

struct ScoredToken : TokenLogprob {
  std::vector<TokenLogprob> likeliest{};
};

struct ReplyEnd {
  Finish finish = Finish::cancelled;  ///< A job that fails counts as cancelled too.
  size_t prompt_tokens = 0;
  size_t reused_tokens = 0;
  uint64_t seed = 0;
  size_t reply_tokens = 0;     ///< Without the stop token.
  double prefill_seconds = 0;  ///< These two include other jobs' share of the steps.
  double decode_seconds = 0;
  std::string stop_string{};                ///< The one that ended the reply, if one did.
  std::optional<ScoredToken> stop_token{};  ///< Set only if logprobs were requested.
  std::string error{};                      ///< Empty, unless the job failed.
  std::exception_ptr cause{};               ///< The exception whose message `error` is.
  bool is_over_budget = false;              ///< Whether it was refused at its start for lack of memory.
};

/// A job's output since its last event.
struct ReplyEvent {
  /// Only in the first event, and if requested: the logprobs of every prompt token but the first.
  std::vector<ScoredToken> prompt_scores{};
  std::string text{};
  /// The logprobs of the tokens whose text has been fully emitted. A token that overlaps a stop string has none.
  std::vector<ScoredToken> scores{};
  std::optional<ReplyEnd> end{};
  MemoryLease memory{};  ///< Covers the members above.
  std::vector<float> embedding{};

  /// Merges the job's next event into this one.
  void append(ReplyEvent next);
};

/// The bytes that a queued event takes, apart from its text and logprobs.
inline constexpr size_t kBytesPerEvent = sizeof(ReplyEvent) + 64;

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "engine/batching/reply_spec.h"
#include "io/json.h"
#include "server/field.h"
#include "server/json_stream.h"
#include "server/served_model.h"

namespace lowbit {

/// An element of the "choices" of a response or chunk, without its "index". Its event must outlive it.
struct Choice {
  Json fields;
  /// The members of its "logprobs", which is null if there are none.
  std::vector<std::pair<const char*, LazyArray>> logprobs{};
};

/// Turns one job's events into choices, and keeps none of them.
class ChoiceWriter {
 public:
  virtual ~ChoiceWriter() = default;

  /// For a streamed response: returns the choice of each chunk that this event produces.
  virtual std::vector<Choice> chunks(const ReplyEvent& event) = 0;
  /// For a response that is not streamed: returns the choice for all of the job's events, merged into one.
  virtual Choice whole(const ReplyEvent& events) = 0;
};

/// A validated chat or completion request.
struct GenerationRequest {
  /// OpenAI's id prefix, and its "object" names for a whole response and for a chunk.
  struct Names {
    const char* id_prefix;
    const char* whole;
    const char* chunk;
  };

  Names names;
  SharedAccount account;
  MemoryLease memory;  ///< For the jobs, writers and warnings.
  MemoryLease grammar_memory;
  std::vector<ReplySpec> jobs{};
  std::vector<std::unique_ptr<ChoiceWriter>> writers{};  ///< By job.
  size_t choices_per_prompt = 1;
  bool streams = false;
  bool streams_usage = false;
  std::vector<std::string> warnings{};
};

/// These throw an Error for an invalid request, or OverBudget.
GenerationRequest read_chat_request(const Field& body, const ServedModel& model, const SharedAccount& account);
GenerationRequest read_completion_request(const Field& body, const ServedModel& model, const SharedAccount& account);

inline bool has_stopped(Finish finish) {
  return finish == Finish::stop_token || finish == Finish::stop_string;
}

inline const char* finish_reason(Finish finish) {
  return has_stopped(finish) ? "stop" : "length";
}

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "engine/batching/job.h"
#include "io/json.h"
#include "server/field.h"
#include "server/json_stream.h"
#include "server/served_model.h"

namespace lowbit {

/// One of a response's or a chunk's "choices", but for its "index". It refers to the event that it was made from.
struct Choice {
  Json fields;
  /// The members of its "logprobs", which is null if there are none.
  std::vector<std::pair<const char*, LazyArray>> logprobs{};
};

/// Turns one job's events into choices, and keeps none of them.
class ChoiceWriter {
 public:
  virtual ~ChoiceWriter() = default;

  /// For a stream: a choice for each of any number of chunks.
  virtual std::vector<Choice> chunks(const JobEvent& event) = 0;
  /// Otherwise: the choice for all of the job's events, appended to one another.
  virtual Choice whole(const JobEvent& events) = 0;
};

/// A request for replies that has been checked, and found possible.
struct GenerationRequest {
  /// What OpenAI calls the response.
  struct Names {
    const char* id_prefix;
    const char* whole;
    const char* chunk;
  };

  Names names;
  SharedAccount account;
  MemoryLease memory;  ///< For the jobs, writers and warnings.
  MemoryLease grammar_memory;
  std::vector<Job> jobs{};
  std::vector<std::unique_ptr<ChoiceWriter>> writers{};  ///< By job.
  size_t choices_per_prompt = 1;
  bool streams = false;
  bool streams_usage = false;
  std::vector<std::string> warnings{};
};

/// Each refuses with an Error, or OverBudget.
GenerationRequest read_chat_request(const Field& body, const ServedModel& model, const SharedAccount& account);
GenerationRequest read_completion_request(const Field& body, const ServedModel& model, const SharedAccount& account);

inline bool has_stopped(Finish finish) {
  return finish == Finish::stop_token || finish == Finish::stop_string;
}

inline const char* finish_reason(Finish finish) {
  return has_stopped(finish) ? "stop" : "length";
}

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "engine/batching/job.h"
#include "io/json.h"
#include "server/field.h"
#include "server/served_model.h"

namespace lowbit {

/// Writes one job's events as one of a response's choices, but for its "index".
class ChoiceWriter {
 public:
  virtual ~ChoiceWriter() = default;

  /// What stands for this event in a stream: a choice for each of any number of chunks.
  virtual std::vector<Json> take(const JobEvent& event) = 0;
  /// After the last event.
  virtual Json whole() const = 0;
};

/// A request for replies that has been checked, and found possible.
struct Order {
  /// What OpenAI calls the response.
  struct Names {
    const char* id_prefix;
    const char* whole;
    const char* chunk;
  };

  Names names;
  std::vector<Job> jobs{};
  std::vector<std::unique_ptr<ChoiceWriter>> writers{};  ///< By job.
  size_t choices_per_prompt = 1;
  bool streams = false;
  bool streams_usage = false;
  std::vector<std::string> warnings{};
};

/// Each refuses with an Error.
Order read_chat_order(const Field& body, const ServedModel& model);
Order read_completion_order(const Field& body, const ServedModel& model);

inline bool has_stopped(Finish finish) {
  return finish == Finish::stop_token || finish == Finish::stop_string;
}

inline const char* finish_reason(Finish finish) {
  return has_stopped(finish) ? "stop" : "length";
}

}  // namespace lowbit

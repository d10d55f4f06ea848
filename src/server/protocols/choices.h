#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "server/generation_request.h"

namespace lowbit {

// What OpenAI's chat and completions have in common: a response with "choices", whole or in chunks.

/// An element of "choices", without its "index". Its event must outlive it.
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

class ChoicesWriter final : public ResponseWriter {
 public:
  /// OpenAI's id prefix, and its "object" names for a whole response and for a chunk.
  struct Names {
    const char* id_prefix;
    const char* whole;
    const char* chunk;
  };

  /// Becomes the request's writer. It reads "n" and the options for streaming.
  static ChoicesWriter& attach(GenerationRequest& request, const ModelCall& call, const Names& names);

  void write(size_t job, const ReplyEvent& event, JsonStream& out) override;
  void write_end(const Usage& usage, JsonStream& out) override;
  std::string error_event(const ApiError& error) override;

  std::vector<std::unique_ptr<ChoiceWriter>> choices;  ///< By job.
  std::vector<std::string> warnings;

 private:
  /// A message is the whole response, or a chunk of a stream. Its choices go between these two calls.
  void open_message(JsonStream& out) const;
  void close_message(JsonStream& out, const Usage* usage = nullptr);

  std::string envelope_;
  bool streams_ = false;
  bool streams_usage_ = false;
  size_t finished_jobs_ = 0;
};

inline const char* finish_reason(Finish finish) {
  return has_stopped(finish) ? "stop" : "length";
}

}  // namespace lowbit

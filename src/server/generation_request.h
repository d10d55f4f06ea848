#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/fields/field.h"
#include "server/models/served_model.h"
#include "server/response_writer.h"

namespace lowbit {

/// A request for a model, with its body parsed. The body is freed before any job is queued.
struct ModelCall {
  Field body;
  const ServedModel& model;
  SharedAccount account;
  size_t key;  ///< The index of the client's API key.

  const std::string& model_name() const { return model.name_for(body["model"].text()); }
};

/// Whether a request to turn thinking off is refused if the model's template begins it all the same.
enum class ThinkingSwitch { demanded, preferred };

/// A validated request for one or more replies, in any protocol.
class GenerationRequest {
 public:
  static constexpr size_t kMostChoices = 256;

  explicit GenerationRequest(const ModelCall& call);

  /// Adds a job for each choice, with consecutive seeds. `prompt` is the field that errors name if it does not fit.
  void add_jobs(ReplySpec job, const Field& prompt, size_t writer_bytes = 0);
  /// Renders a chat, compiles its grammar and adds its jobs. `job` has all but the prompt.
  PreparedChat add_chat(ChatRequest chat, ReplySpec job, const Field& messages,
                        ThinkingSwitch think = ThinkingSwitch::demanded);
  /// Sets the job's options for going on from a raw prompt, with a grammar if there is a schema. It adds no job.
  PreparedChat prepare_raw(ReplySpec& job, const std::optional<ReplySchema>& schema);

  MemoryLease memory;  ///< For the jobs and the writer.
  std::vector<ReplySpec> jobs;
  std::unique_ptr<ResponseWriter> writer;
  size_t choices_per_prompt = 1;
  bool streams = false;

 private:
  const ServedModel* model_;
  SharedAccount account_;
  MemoryLease grammar_memory_;
  MemoryLease picture_memory_;
};

/// The prompt of a chat, within the request's memory. `messages` is the field that errors name.
Prompt render_for(const ModelCall& call, const ChatRequest& chat, const Field& messages);

/// The tokens of a text that the model goes on from, or with a `suffix`, fills in before. It adds to the stop tokens.
void set_raw_prompt(const ModelCall& call, const Field& prompt, const Field& suffix, ReplySpec& job);

}  // namespace lowbit

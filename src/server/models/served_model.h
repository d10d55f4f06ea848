#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "chat/chat_model.h"
#include "engine/batching/scheduler.h"
#include "engine/engine.h"
#include "engine/pacing/pacer.h"

namespace lowbit {

struct ServingOptions {
  GenerationOptions defaults;
  bool admits_unlisted = false;
  /// The pacer and the speculator are filled in.
  SchedulerOptions scheduling;
  std::function<Pacer(ThreadPool& pool)> make_pacer;
};

/// A loaded model as requests see it, on any thread: under its public name, with the server's defaults and limits.
class ServedModel {
 public:
  ServedModel(std::string its_name, std::unique_ptr<Engine> engine, ServingOptions options);

  /// An ApiError for a model without a chat template.
  const ChatModel& chat() const;
  /// Why `chat` fails. Empty if it does not.
  const std::string& chat_fault() const { return chat_fault_; }

  /// Refuses a text too long for the context before it is tokenized, which takes about 50 times its size in memory.
  void check_size(size_t text_bytes, const std::string& field) const;

  /// The adapter that a request's "model" names, or none.
  AdapterMask adapter_for(const std::optional<std::string>& requested) const;
  /// What a response calls the model: that adapter's name, or else its own.
  const std::string& name_for(const std::optional<std::string>& requested) const;

  Scheduler& scheduler() const { return *scheduler_; }

  const std::string name;
  const LoadedModel& loaded;
  const ModelText& text;
  const Tokenizer& tokenizer;
  const GenerationOptions defaults;
  const bool admits_unlisted;
  const size_t max_length;
  const size_t vocabulary;
  const size_t weight_bytes;

 private:
  std::unique_ptr<Engine> engine_;
  Pacer pacer_;
  size_t longest_piece_ = 1;
  std::optional<ChatModel> chat_;
  std::string chat_fault_;
  std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace lowbit

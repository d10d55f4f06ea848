#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "engine/generate.h"
#include "model/model.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace lowbit::capi {

/// All that a checkpoint gives, which its handle and its sessions share.
class LoadedModel {
 public:
  LoadedModel(const Checkpoint& checkpoint, const LoadOptions& options, int threads, Reporter& reporter);

  const Model& model() const { return *model_; }
  const Tokenizer& tokenizer() const { return tokenizer_; }
  const GenerationOptions& defaults() const { return defaults_; }
  const std::string& isa_name() const { return isa_name_; }
  int threads() const { return threads_; }

  bool has_template() const { return template_.has_value(); }
  /// An Error that says why, if there is none.
  const ChatTemplate& chat_template() const;

  void check_tokens(std::span<const Token> tokens) const;
  /// Worked out when it is first asked for.
  uint64_t fingerprint() const;

 private:
  Tokenizer tokenizer_;
  GenerationOptions defaults_;
  int threads_;
  std::optional<ChatTemplate> template_;
  std::string template_fault_ = "this model has no chat template; give it a raw text to continue";
  std::optional<Model> model_;
  std::string isa_name_;
  mutable std::mutex fingerprint_mutex_;
  mutable std::optional<uint64_t> fingerprint_;
};

}  // namespace lowbit::capi

struct lowbit_model {
  std::shared_ptr<const lowbit::capi::LoadedModel> loaded;
};

#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <optional>

#include "engine/generate.h"
#include "io/tower_source.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace lowbit {

class Grammar;
class TokenTrie;
struct TowerDesign;

/// All of a model but its weights: the tokenizer, the chat template and the defaults for generating. A fault in either
/// of the last two is thrown only when that is asked for, since much work needs neither. Thread-safe.
class ModelText {
 public:
  /// `chat_template` is Jinja source that replaces the model's own. A fault in it is thrown at once.
  explicit ModelText(const Checkpoint& checkpoint, const std::optional<std::string>& chat_template = {});

  const Tokenizer& tokenizer() const { return tokenizer_; }
  const GenerationOptions& defaults() const;
  /// Null if the model has none.
  const ChatTemplate* chat_template() const;
  /// Whether `chat_template` gives one, and does not throw.
  bool can_chat() const { return template_.has_value(); }
  /// The system prompt and the messages with which every chat starts. Null unless the model is from Ollama's store.
  const OllamaManifest* modelfile() const { return modelfile_.get(); }
  /// The state in which a reply starts that keeps to this grammar.
  std::shared_ptr<const TokenConstraint> constraint(std::shared_ptr<const Grammar> grammar) const;
  /// How the model takes pictures, which is read when it is first asked for. An Error that says why, if it takes none.
  const TowerDesign& tower_design() const;
  /// Whether the model has a chat template, a tower that can be read, and that tower's special token.
  bool takes_pictures() const;

 private:
  void replace_template(const Checkpoint& checkpoint, const std::string& text);

  Tokenizer tokenizer_;
  GenerationOptions defaults_;
  std::exception_ptr defaults_fault_;
  std::optional<ChatTemplate> template_;
  std::exception_ptr template_fault_;
  std::shared_ptr<const OllamaManifest> modelfile_;
  mutable std::once_flag has_trie_;
  mutable std::shared_ptr<const TokenTrie> trie_;
  TowerSource tower_source_;
  mutable std::mutex tower_mutex_;
  mutable std::shared_ptr<const TowerDesign> tower_design_;
};

}  // namespace lowbit

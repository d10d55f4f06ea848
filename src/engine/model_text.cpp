#include "engine/model_text.h"

#include <utility>

#include "base/error.h"
#include "io/stores/ollama_manifest.h"
#include "model/towers/tower_design.h"
#include "text/chat_template_source.h"
#include "text/grammar/token_constraint.h"
#include "text/model_defaults.h"

namespace lowbit {

ModelText::ModelText(const Checkpoint& checkpoint, const std::optional<std::string>& chat_template)
    : tokenizer_(checkpoint), tower_source_(checkpoint.tower_source()) {
  if (const OllamaManifest* ollama = checkpoint.ollama_manifest())
    modelfile_ = std::make_shared<OllamaManifest>(*ollama);
  try {
    ModelDefaults defaults = model_defaults(checkpoint, tokenizer_);
    defaults_ = {defaults.sampling, std::move(defaults.stop_tokens), std::move(defaults.suppressed_tokens),
                 std::move(defaults.stop_strings)};
  } catch (const Error&) {
    defaults_fault_ = std::current_exception();
  }
  if (chat_template) {
    replace_template(checkpoint, *chat_template);
    return;
  }
  try {
    template_ = ChatTemplate::load(checkpoint, tokenizer_);
  } catch (const Error&) {
    template_fault_ = std::current_exception();
  }
}

void ModelText::replace_template(const Checkpoint& checkpoint, const std::string& text) {
  ChatTemplateSource source = read_chat_template_source(checkpoint, tokenizer_);
  source.standard = text;
  source.tool_use.reset();
  template_ = ChatTemplate::load(source, tokenizer_);
  if (!template_) fail("the chat template is empty");
  try {
    if (const std::optional<Token> end = template_->end_of_turn()) defaults_.stop_tokens.push_back(*end);
  } catch (const Error&) {
    return;  // It may still take other messages than the sample, and a chat reports it if not.
  }
}

const GenerationOptions& ModelText::defaults() const {
  if (defaults_fault_) std::rethrow_exception(defaults_fault_);
  return defaults_;
}

const ChatTemplate* ModelText::chat_template() const {
  if (template_fault_) std::rethrow_exception(template_fault_);
  return template_ ? &*template_ : nullptr;
}

const TowerDesign& ModelText::tower_design() const {
  const std::scoped_lock lock(tower_mutex_);
  if (!tower_design_) {
    const std::optional<Checkpoint> tower = tower_source_.open(Parts::text_only);
    if (!tower) tower_source_.fail_absent();
    tower_design_ = std::make_shared<const TowerDesign>(TowerDesign::read(*tower));
  }
  return *tower_design_;
}

bool ModelText::takes_pictures() const try {
  return can_chat() && tokenizer_.find(tower_design().family->row_token);
} catch (const Error&) {
  return false;
}

std::shared_ptr<const TokenConstraint> ModelText::constraint(std::shared_ptr<const Grammar> grammar) const {
  std::call_once(has_trie_, [this] { trie_ = std::make_shared<TokenTrie>(tokenizer_); });
  return std::make_shared<TokenConstraint>(std::move(grammar), trie_);
}

}  // namespace lowbit

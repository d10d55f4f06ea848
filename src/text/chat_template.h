#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/token.h"
#include "io/json.h"
#include "text/tokenizer.h"

namespace lowbit {

namespace jinja {
class Text;
class Value;
}  // namespace jinja

struct ChatTemplateSource;

struct ChatOptions {
  bool add_generation_prompt = true;
  std::optional<bool> think{};  ///< The template's own default when unset.
  std::string_view effort{};    ///< How hard to think, such as "low", for a template that reads it.
  const Json* tools = nullptr;  ///< An array in OpenAI's form.
};

/// Exactly what a model is fed.
struct Prompt {
  std::string text;
  std::vector<Token> ids;
};

/// A model's own Jinja chat template. Immutable and thread-safe.
class ChatTemplate {
 public:
  /// Nothing for a model without a template. The tokenizer must outlive the result.
  static std::optional<ChatTemplate> load(const Checkpoint& checkpoint, const Tokenizer& tokenizer);
  static std::optional<ChatTemplate> load(const ChatTemplateSource& source, const Tokenizer& tokenizer);
  ChatTemplate(ChatTemplate&&) noexcept;
  ChatTemplate& operator=(ChatTemplate&&) noexcept;
  ~ChatTemplate();

  /// `messages` is a list of values from `message_value`.
  jinja::Text render(const jinja::Value& messages, const ChatOptions& options) const;
  /// Tokenizes what `render` gave. Each part of it becomes only the markers that its Author may spell.
  Prompt encode(const jinja::Text& text) const;
  /// Both steps, for an array of {"role", "content", ...} that the template can take as it is.
  Prompt apply(const Json& messages, const ChatOptions& options = {}) const;

  /// The special token that the template writes right after a reply, if it writes one.
  std::optional<Token> end_of_turn() const;

  /// Whether the template responds to ChatOptions::think.
  bool can_switch_thinking() const;
  /// Whether the template responds to ChatOptions::tools.
  bool can_show_tools() const;
  bool reads(std::string_view variable) const;
  /// Whether `text` occurs in the template's source.
  bool mentions(std::string_view text) const;

 private:
  struct Parsed;
  explicit ChatTemplate(std::unique_ptr<const Parsed> parsed);

  std::unique_ptr<const Parsed> parsed_;
};

}  // namespace lowbit

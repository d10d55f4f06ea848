#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "engine/generate.h"
#include "text/chat_template.h"
#include "text/reply/reply_style.h"

namespace lowbit {

class Grammar;
class TokenTrie;

/// All that it takes to turn requests into jobs, on any thread. The tokenizer must outlive it.
class ServedModel {
 public:
  struct Chat {
    ChatTemplate chat_template;
    ReplyStyle style;
  };

  ServedModel(std::string its_name, const Checkpoint& checkpoint, const Tokenizer& its_tokenizer,
              GenerationOptions its_defaults, const Context& context);

  /// An ApiError for a model without a chat template.
  const Chat& chat() const;
  /// Why `chat` fails. Empty if it does not.
  const std::string& chat_fault() const { return chat_fault_; }
  /// Tokenizing takes some fifty times a text's size in memory, so one that cannot fit the context is refused unread.
  void check_size(size_t text_bytes, const std::string& field) const;
  std::shared_ptr<const TokenConstraint> constraint(std::shared_ptr<const Grammar> grammar) const;

  const std::string name;
  const Tokenizer& tokenizer;
  const GenerationOptions defaults;
  const size_t max_length;
  const size_t vocabulary;

 private:
  size_t longest_piece_ = 1;
  std::optional<Chat> chat_;
  std::string chat_fault_;
  mutable std::once_flag has_trie_;
  mutable std::shared_ptr<const TokenTrie> trie_;
};

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "engine/engine.h"
#include "text/reply/reply_style.h"

namespace lowbit {

/// A LoadedModel as requests see it, on any thread: under its public name, with the server's defaults and limits. The
/// engine must outlive it.
class ServedModel {
 public:
  struct Chat {
    const ChatTemplate& chat_template;
    ReplyStyle style;
  };

  ServedModel(std::string its_name, const Engine& engine, GenerationOptions its_defaults);

  /// An ApiError for a model without a chat template.
  const Chat& chat() const;
  /// Why `chat` fails. Empty if it does not.
  const std::string& chat_fault() const { return chat_fault_; }
  /// Refuses a text too long for the context before it is tokenized, which takes about 50 times its size in memory.
  void check_size(size_t text_bytes, const std::string& field) const;

  const std::string name;
  const ModelText& text;
  const Tokenizer& tokenizer;
  const GenerationOptions defaults;
  const size_t max_length;
  const size_t vocabulary;

 private:
  size_t longest_piece_ = 1;
  std::optional<Chat> chat_;
  std::string chat_fault_;
};

}  // namespace lowbit

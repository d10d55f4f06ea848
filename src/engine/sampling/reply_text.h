#pragma once

#include <cstddef>
#include <string>

#include "engine/generate.h"
#include "engine/sampling/stop_strings.h"
#include "text/utf8_stream.h"

namespace lowbit {

/// A streaming detokenizer. It emits only whole UTF-8 characters, and no part of a stop string. The tokenizer must
/// outlive it.
class ReplyText {
 public:
  ReplyText(const Tokenizer& tokenizer, const GenerationOptions& options);

  std::string push(Token token);
  /// Returns what was held back, at the end of the reply.
  std::string finish();

  bool found_stop() const { return stops_.found(); }
  const std::string& stop_string() const { return stops_.found_string(); }
  /// The value that `bytes_shown` must reach for the text of all tokens so far to have been emitted.
  size_t bytes_due() const { return decoded_bytes_ + (characters_.is_inside_character() ? 1 : 0); }
  size_t bytes_shown() const { return shown_bytes_; }

 private:
  const Tokenizer& tokenizer_;
  bool hides_special_tokens_;
  bool strips_next_space_;
  Utf8Stream characters_;
  StopStrings stops_;
  size_t decoded_bytes_ = 0;
  size_t shown_bytes_ = 0;
};

}  // namespace lowbit

#include "engine/sampling/reply_text.h"

#include <utility>

#include "text/tokenizer.h"

namespace lowbit {

ReplyText::ReplyText(const Tokenizer& tokenizer, const GenerationOptions& options)
    : tokenizer_(tokenizer),
      hides_special_tokens_(options.hides_special_tokens),
      strips_next_space_(!options.continues_text && tokenizer.strips_leading_space()),
      stops_(options.stop_strings) {}

std::string ReplyText::push(Token token) {
  if (hides_special_tokens_ && tokenizer_.is_special(token)) return {};
  std::string_view piece = tokenizer_.piece(token);
  if (std::exchange(strips_next_space_, false) && piece.starts_with(' ')) piece.remove_prefix(1);
  const std::string decoded = characters_.push(piece);
  std::string shown = stops_.push(decoded);
  decoded_bytes_ += decoded.size();
  shown_bytes_ += shown.size();
  return shown;
}

std::string ReplyText::finish() {
  std::string shown = stops_.push(characters_.finish());
  shown += stops_.finish();
  shown_bytes_ += shown.size();
  return shown;
}

}  // namespace lowbit

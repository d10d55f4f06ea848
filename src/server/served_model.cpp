#include "server/served_model.h"

#include <algorithm>
#include <utility>

#include "model/model.h"
#include "server/api_error.h"
#include "text/grammar/token_constraint.h"

namespace lowbit {

ServedModel::ServedModel(std::string its_name, const Checkpoint& checkpoint, const Tokenizer& its_tokenizer,
                         GenerationOptions its_defaults, const Context& context)
    : name(std::move(its_name)),
      tokenizer(its_tokenizer),
      defaults(std::move(its_defaults)),
      max_length(context.max_length()),
      vocabulary(context.model().spec().vocabulary) {
  for (Token token = 0; token < static_cast<Token>(tokenizer.size()); ++token) {
    longest_piece_ = std::max(longest_piece_, tokenizer.piece(token).size());
  }
  try {
    std::optional<ChatTemplate> chat_template = ChatTemplate::load(checkpoint, tokenizer);
    if (!chat_template) fail("the model has no chat template");
    const ReplyStyle style = ReplyStyle::of(*chat_template, tokenizer);
    chat_ = Chat{std::move(*chat_template), style};
  } catch (const Error& error) {
    chat_fault_ = fmt::format("{}; only /v1/completions can serve it", error.what());
  }
}

const ServedModel::Chat& ServedModel::chat() const {
  if (!chat_) throw ApiError(400, chat_fault_, "unsupported_parameter", "messages");
  return *chat_;
}

void ServedModel::check_size(size_t text_bytes, const std::string& field) const {
  if (text_bytes / longest_piece_ > max_length)
    refuse_as_too_long(field, max_length, fmt::format("{} bytes", text_bytes));
}

std::shared_ptr<const TokenConstraint> ServedModel::constraint(std::shared_ptr<const Grammar> grammar) const {
  std::call_once(has_trie_, [this] { trie_ = std::make_shared<TokenTrie>(tokenizer); });
  return std::make_shared<TokenConstraint>(std::move(grammar), trie_);
}

}  // namespace lowbit

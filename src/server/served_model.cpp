#include "server/served_model.h"

#include <algorithm>
#include <utility>

#include "server/api_error.h"

namespace lowbit {

ServedModel::ServedModel(std::string its_name, const Engine& engine, GenerationOptions its_defaults)
    : name(std::move(its_name)),
      text(engine.loaded().text()),
      tokenizer(text.tokenizer()),
      defaults(std::move(its_defaults)),
      max_length(engine.context().max_length()),
      vocabulary(engine.model().spec().vocabulary) {
  for (Token token = 0; token < static_cast<Token>(tokenizer.size()); ++token) {
    longest_piece_ = std::max(longest_piece_, tokenizer.piece(token).size());
  }
  try {
    const ChatTemplate* chat_template = text.chat_template();
    if (chat_template == nullptr) fail("the model has no chat template");
    chat_.emplace(Chat{*chat_template, ReplyStyle::of(*chat_template, tokenizer)});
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

}  // namespace lowbit

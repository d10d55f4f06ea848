#include "server/models/served_model.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "server/api_error.h"

namespace lowbit {

ServedModel::ServedModel(std::string its_name, std::unique_ptr<Engine> engine, ServingOptions options)
    : name(std::move(its_name)),
      text(engine->loaded().text()),
      tokenizer(text.tokenizer()),
      defaults(std::move(options.defaults)),
      admits_unlisted(options.admits_unlisted),
      max_length(engine->context().max_length()),
      vocabulary(engine->model().spec().vocabulary),
      weight_bytes(engine->model().weight_bytes()),
      engine_(std::move(engine)),
      pacer_(options.make_pacer(engine_->pool())) {
  for (Token token = 0; token < static_cast<Token>(tokenizer.size()); ++token) {
    longest_piece_ = std::max(longest_piece_, tokenizer.piece(token).size());
  }
  try {
    chat_.emplace(text);
  } catch (const Error& error) {
    chat_fault_ = fmt::format("{}; only /v1/completions can serve it", error.what());
  }
  options.scheduling.pacer = &pacer_;
  options.scheduling.speculator = engine_->speculator();
  scheduler_ = std::make_unique<Scheduler>(engine_->context(), tokenizer, options.scheduling);
}

const ChatModel& ServedModel::chat() const {
  if (!chat_) throw ApiError(400, chat_fault_, "unsupported_parameter", "messages");
  return *chat_;
}

void ServedModel::check_size(size_t text_bytes, const std::string& field) const {
  if (text_bytes / longest_piece_ > max_length)
    refuse_as_too_long(field, max_length, fmt::format("{} bytes", text_bytes));
}

}  // namespace lowbit

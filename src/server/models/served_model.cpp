#include "server/models/served_model.h"

#include <algorithm>
#include <bit>
#include <utility>

#include <fmt/format.h>

#include "model/adapter.h"
#include "server/api_error.h"
#include "server/models/offered_model.h"

namespace lowbit {

ServedModel::ServedModel(std::string its_name, std::unique_ptr<Engine> engine, ServingOptions options)
    : name(std::move(its_name)),
      loaded(engine->loaded()),
      text(loaded.text()),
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
    require_logits(loaded.model().spec());
    chat_.emplace(text);
  } catch (const Error& error) {
    chat_fault_ = error.what();
    if (!loaded.model().spec().pools()) chat_fault_ += "; only /v1/completions can serve it";
  }
  options.scheduling.pacer = &pacer_;
  options.scheduling.speculator = engine_->speculator();
  scheduler_ = std::make_unique<Scheduler>(engine_->context(), tokenizer, options.scheduling);
}

const ChatModel& ServedModel::chat() const {
  if (!chat_) throw ApiError(400, chat_fault_, "unsupported_parameter", "messages");
  return *chat_;
}

AdapterMask ServedModel::adapter_for(const std::optional<std::string>& requested) const {
  const std::vector<Adapter>& adapters = loaded.model().adapters();
  for (size_t index = 0; requested && index < adapters.size(); ++index) {
    if (comparable_name(adapters[index].name) == comparable_name(*requested)) return AdapterMask{1} << index;
  }
  return 0;
}

const std::string& ServedModel::name_for(const std::optional<std::string>& requested) const {
  const AdapterMask mask = adapter_for(requested);
  return mask == 0 ? name : loaded.model().adapters()[std::countr_zero(mask)].name;
}

void ServedModel::check_size(size_t text_bytes, const std::string& field) const {
  if (text_bytes / longest_piece_ > max_length)
    refuse_as_too_long(field, max_length, fmt::format("{} bytes", text_bytes));
}

}  // namespace lowbit

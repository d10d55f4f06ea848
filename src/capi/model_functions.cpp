#include <algorithm>

#include "base/mapped_file.h"
#include "capi/boundary.h"
#include "capi/model_handle.h"
#include "convert/cache.h"
#include "engine/download_check.h"
#include "io/locate.h"
#include "io/packed/packed_file.h"
#include "kernels/isa.h"
#include "model/load/format_policy.h"
#include "model/stack.h"
#include "text/known_faults.h"

namespace lowbit::capi {
namespace {

class Load {
 public:
  /// A wrong name is refused here, before a download.
  explicit Load(const lowbit_load_options& given)
      : options_{.weights = text_or_empty(given.weights),
                 .head = text_or_empty(given.head),
                 .activations = text_or_empty(given.activations),
                 .isa = text_or_empty(given.isa),
                 .omits_prediction_layer = given.no_mtp != 0},
        threads_(thread_count(given.threads)),
        cancel_(given.cancel),
        reporter_(given.user, given.on_notice, given.on_progress, given.cancel) {
    if (given.chat_template != nullptr) chat_template_ = given.chat_template;
    for (const char* lora : array_of(given.loras, given.lora_count, "loras"))
      options_.adapters.push_back(AdapterOption::parse(required(lora, "a lora")));
    isa_named(options_.isa);
    const FormatPolicy checked(options_, false);
    stop_if_cancelled(cancel_);
  }

  lowbit_model* from_name(const std::string& name) {
    const std::filesystem::path path = locate_model(name, Parts::everything, download_check(ModelUse::run), reporter_);
    return from(open_through_cache(name, path, options_, threads_, reporter_));
  }

  lowbit_model* from_descriptor(int descriptor, uint64_t offset, uint64_t length) {
    const MappedFile file(descriptor, offset, length);
    if (PackedFile::is_packed(file.bytes())) return from(Checkpoint(descriptor, offset, length));
    return from(Checkpoint(file.bytes(), fmt::format("descriptor {}", descriptor)));
  }

 private:
  lowbit_model* from(const Checkpoint& checkpoint) {
    stop_if_cancelled(cancel_);
    announce_repairs(checkpoint.metadata(), reporter_);
    const auto text = std::make_shared<const ModelText>(checkpoint, chat_template_);
    text->defaults();
    try {
      text->chat_template();
    } catch (const Error& error) {
      // Raw texts need no template.
      reporter_.notice(error.what());
    }
    const auto loaded = std::make_shared<const LoadedModel>(checkpoint, text, options_, threads_, reporter_);
    if (loaded->rounds_activations_by_default())
      reporter_.notice("rounding activations to int8; activations=f32 avoids that");
    stop_if_cancelled(cancel_);
    return new lowbit_model{loaded, threads_, std::string(loaded->model().isa().name),
                            text->can_chat() ? std::make_unique<const ChatModel>(*text) : nullptr};
  }

  LoadOptions options_;
  std::optional<std::string> chat_template_;
  int threads_;
  const lowbit_cancel* cancel_;
  CallbackReporter reporter_;
};

lowbit_model_info facts_of(const lowbit_model& handle) {
  const LoadedModel& loaded = *handle.loaded;
  const ChatTemplate* chat = loaded.text().can_chat() ? loaded.text().chat_template() : nullptr;
  const ModelSpec& spec = loaded.model().spec();
  return {.size = sizeof(lowbit_model_info),
          .family = spec.family.c_str(),
          .isa = handle.isa_name.c_str(),
          .vocabulary = spec.vocabulary,
          .trained_context = spec.trained_context,
          .default_context = spec.default_context,
          .layers = spec.layers.size(),
          .width = spec.width,
          .weight_bytes = loaded.model().weight_bytes(),
          .has_chat_template = chat != nullptr,
          .can_switch_thinking = chat != nullptr && chat->can_switch_thinking(),
          .can_show_tools = chat != nullptr && chat->can_show_tools(),
          .embedding_size = spec.embedder && !spec.embedder->reranks ? loaded.model().stack().pooler.outputs : 0,
          .is_reranker = spec.embedder && spec.embedder->reranks};
}

}  // namespace
}  // namespace lowbit::capi

using namespace lowbit::capi;

const lowbit::ChatModel& lowbit_model::chat() const {
  if (loaded->text().chat_template() == nullptr) {
    lowbit::fail("this model has no chat template; give it a raw text to continue");
  }
  return *chat_model;
}

lowbit_status lowbit_model_load(const char* name, const lowbit_load_options* options, lowbit_model** model) {
  return guarded([&] {
    lowbit_model*& result = cleared(model, "model");
    result = Load(read_struct(options, "options")).from_name(required(name, "name"));
  });
}

lowbit_status lowbit_model_load_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                           const lowbit_load_options* options, lowbit_model** model) {
  return guarded([&] {
    lowbit_model*& result = cleared(model, "model");
    result = Load(read_struct(options, "options")).from_descriptor(descriptor, offset, length);
  });
}

void lowbit_model_free(lowbit_model* model) {
  delete model;
}

lowbit_status lowbit_model_describe(const lowbit_model* model, lowbit_model_info* info) {
  return guarded([&] { write_struct(facts_of(*required(model, "model")), info, "info"); });
}

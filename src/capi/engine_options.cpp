#include "capi/engine_options.h"

#include "capi/boundary.h"
#include "capi/model_handle.h"

namespace lowbit::capi {
namespace {

constexpr size_t kLongestContext = size_t{1} << 30;

DraftSource draft_source_of(const lowbit_session_options& given) {
  const std::string name = text_or_empty(given.speculation);
  const std::optional<DraftSource> source = find_draft_source(name.empty() ? "auto" : name);
  if (!source) refuse_argument("speculation is \"{}\", and must be auto, none, ngram, mtp or draft", name);
  if (source == DraftSource::draft && given.draft_model == nullptr)
    refuse_argument("speculation=draft needs a draft_model");
  if (given.draft_model != nullptr && !uses_draft_model(*source)) {
    refuse_argument("a draft_model needs speculation=auto or speculation=draft");
  }
  return *source;
}

}  // namespace

EngineOptions engine_options_of(const lowbit_model& model, const lowbit_session_options& given) {
  EngineOptions options{.threads = given.threads != 0 ? thread_count(given.threads) : model.threads,
                        .context = {.length = at_most(given.context, kLongestContext, "context"),
                                    .batch = at_most(given.batch, kLongestContext, "batch"),
                                    .queries = text_or_empty(given.queries),
                                    .takes_embedders = true},
                        .speculation = draft_source_of(given)};
  if (!text_or_empty(given.kv).empty()) options.context.kv = given.kv;
  if (given.draft_model != nullptr) options.draft_model = given.draft_model->loaded;
  if (given.draft_max != 0) options.max_draft_length = given.draft_max;
  return options;
}

}  // namespace lowbit::capi

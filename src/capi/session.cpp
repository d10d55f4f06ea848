#include "capi/session.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/batching/run_jobs.h"
#include "engine/notices.h"
#include "engine/saved_state/state_file.h"
#include "engine/shared_length.h"
#include "model/check_tokens.h"

namespace lowbit::capi {
namespace {

constexpr size_t kLongestContext = size_t{1} << 30;

DraftSource draft_source_of(const lowbit_session_options& given) {
  const std::string name = text_or_empty(given.speculation);
  const std::optional<DraftSource> source = find_draft_source(name.empty() ? "auto" : name);
  if (!source) refuse_argument("speculation is \"{}\", and must be auto, none, ngram or draft", name);
  if (source == DraftSource::draft && given.draft_model == nullptr)
    refuse_argument("speculation=draft needs a draft_model");
  if (given.draft_model != nullptr && (source == DraftSource::none || source == DraftSource::ngram)) {
    refuse_argument("a draft_model needs speculation=auto or speculation=draft");
  }
  return *source;
}

EngineOptions engine_options_of(const lowbit_model& model, const lowbit_session_options& given) {
  EngineOptions options{.threads = given.threads != 0 ? thread_count(given.threads) : model.threads,
                        .context = {.length = at_most(given.context, kLongestContext, "context"),
                                    .batch = at_most(given.batch, kLongestContext, "batch"),
                                    .queries = text_or_empty(given.queries)},
                        .speculation = draft_source_of(given)};
  if (!text_or_empty(given.kv).empty()) options.context.kv = given.kv;
  if (given.draft_model != nullptr) options.draft_model = given.draft_model->loaded;
  if (given.draft_max != 0) options.max_draft_length = given.draft_max;
  return options;
}

}  // namespace

Session::Session(const lowbit_model& model, const lowbit_session_options& options)
    : loaded_(model.loaded), options_(engine_options_of(model, options)), reporter_(options.user, options.on_notice) {
  const Context& context = workspace().engine.context();
  options_.context.length = context.max_length();
  announce_settings(context, options_.context, {.kv = text_or_empty(options.kv).empty()}, reporter_);
}

const Reply& Session::generate(std::span<const Token> prompt, const GenerationOptions& options, GenerationHooks hooks) {
  check(prompt);
  // The prompt may be the last reply's own tokens.
  std::vector<Token> tokens(prompt.begin(), prompt.end());
  Workspace& work = workspace();
  if (!work.pacer) work.pacer = make_pacer(limits_);
  hooks.pace = work.pacer->begin_reply(hooks.is_cancelled);
  try {
    reply_ = lowbit::generate(work.sequence, loaded_->tokenizer(), tokens, options, hooks, work.engine.speculator());
    tokens.insert(tokens.end(), reply_.ids.begin(), reply_.ids.end());
  } catch (...) {
    const std::span<const Token> cached = work.sequence.tokens();
    if (shared_length(cached, tokens_) < cached.size()) tokens_.assign(cached.begin(), cached.end());
    throw;
  }
  tokens_ = std::move(tokens);
  return reply_;
}

void Session::compute(std::span<const Token> tokens, size_t rows, const lowbit_cancel* cancel, const TakeRow& take) {
  check(tokens);
  stop_if_cancelled(cancel);
  Workspace& work = workspace();
  work.engine.pool().set_limit(work.engine.pool().size());
  tokens_.assign(tokens.begin(), tokens.end());
  const size_t first_row = tokens.size() - rows;
  const size_t vocabulary = loaded_->model().spec().vocabulary;
  const auto take_rows = [&](size_t position, std::span<const float> logits) {
    for (size_t row = 0; row < logits.size() / vocabulary; ++row) {
      take(position + row - first_row, logits.subspan(row * vocabulary, vocabulary));
    }
  };
  const auto asks_to_stop = [&] { return is_cancelled(cancel); };
  if (!compute_logits(work.sequence, tokens_, first_row, take_rows, asks_to_stop)) stop_if_cancelled(cancel);
}

void Session::save(const std::filesystem::path& path) {
  const bool has_cache = info().cached_tokens != 0;
  write_state(path, ModelIdentity(loaded_->model()), tokens_, has_cache ? &workspace_->sequence : nullptr,
              has_cache ? fingerprint() : 0);
}

void Session::restore(const std::filesystem::path& path) {
  const StateFile file(path, loaded_->model());
  std::vector<Token> tokens = file.tokens();
  const size_t cached = file.cached_tokens();
  const bool takes_cache = cached != 0 && cached <= options_.context.length && file.fingerprint() == fingerprint();
  if (takes_cache) {
    file.restore(workspace().sequence);
  } else if (workspace_) {
    workspace_->sequence.truncate(0);
  }
  tokens_ = std::move(tokens);
  if (cached == 0 || takes_cache) return;
  reporter_.notice(fmt::format(
      "the cache in {} was made with other weights, formats, context, CPU or release, so its tokens are computed again",
      path.native()));
}

void Session::set_limits(const PacingLimits& limits) {
  workspace().pacer = make_pacer(limits);
  limits_ = limits;
}

lowbit_session_info Session::info() const {
  return {.size = sizeof(lowbit_session_info),
          .context = options_.context.length,
          .tokens = tokens_.size(),
          .cached_tokens = workspace_ ? workspace_->sequence.tokens().size() : 0,
          .kv_bytes = workspace_ ? workspace_->engine.context().kv_bytes() : 0};
}

Session::Workspace& Session::workspace() {
  if (!workspace_) workspace_.emplace(loaded_, options_);
  return *workspace_;
}

std::unique_ptr<Pacer> Session::make_pacer(const PacingLimits& limits) {
  const ReadSensors sensors = [this] { return readings_.latest(); };
  return std::make_unique<Pacer>(workspace().engine.pool(), limits, sensors, reporter_);
}

void Session::check(std::span<const Token> tokens) {
  check_prompt_length(tokens.size(), workspace().engine.context());
  check_tokens(tokens, loaded_->model().spec().vocabulary);
}

uint64_t Session::fingerprint() {
  if (!fingerprint_) {
    fingerprint_ =
        cache_fingerprint(loaded_->model(), loaded_->fingerprint(), workspace().engine.pool(), options_.context);
  }
  return *fingerprint_;
}

}  // namespace lowbit::capi

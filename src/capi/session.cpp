#include "capi/session.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/saved_state/state_file.h"
#include "engine/shared_length.h"
#include "ops/state/cache_format.h"

namespace lowbit::capi {
namespace {

constexpr size_t kLongestContext = size_t{1} << 30;
/// A row of logits can take a megabyte.
constexpr size_t kMostLogitRows = 48;

}  // namespace

Session::Session(std::shared_ptr<const LoadedModel> loaded, const lowbit_session_options& options)
    : loaded_(std::move(loaded)),
      threads_(options.threads != 0 ? thread_count(options.threads) : loaded_->threads()),
      options_{.length = at_most(options.context, kLongestContext, "context"),
               .batch = at_most(options.batch, kLongestContext, "batch")},
      reporter_(options.user, options.on_notice) {
  const std::string kv = text_or_empty(options.kv);
  if (!kv.empty()) options_.kv = kv;
  options_.length = workspace().context.max_length();
  if (kv.empty()) reporter_.notice("rounding the KV cache to f16; kv=f32 avoids that");
  if (CacheFormats::named(options_.kv).rounds_queries_by_default()) {
    reporter_.notice("rounding queries to int8, to meet keys of integers; keys in f16 avoid that");
  }
  if (const size_t trained = loaded_->model().spec().trained_context; options_.length > trained) {
    reporter_.notice(fmt::format("a context of {} tokens is more than the {} that the model was trained for",
                                 options_.length, trained));
  }
}

const Reply& Session::generate(std::span<const Token> prompt, const GenerationOptions& options, GenerationHooks hooks) {
  check(prompt);
  // The prompt may be the last reply's own tokens.
  std::vector<Token> tokens(prompt.begin(), prompt.end());
  Workspace& work = workspace();
  if (!work.pacer) work.pacer = make_pacer(limits_);
  hooks.pace = work.pacer->begin_reply(hooks.is_cancelled);
  try {
    reply_ = lowbit::generate(work.sequence, loaded_->tokenizer(), tokens, options, hooks);
    tokens.insert(tokens.end(), reply_.ids.begin(), reply_.ids.end());
  } catch (...) {
    const std::span<const Token> cached = work.sequence.tokens();
    if (shared_length(cached, tokens_) < cached.size()) tokens_.assign(cached.begin(), cached.end());
    throw;
  }
  tokens_ = std::move(tokens);
  return reply_;
}

void Session::compute(std::span<const Token> tokens, size_t rows, const lowbit_cancel* cancel, const TakeLogits& take) {
  check(tokens);
  stop_if_cancelled(cancel);
  Workspace& work = workspace();
  work.pool.set_limit(work.pool.size());
  Sequence& sequence = work.sequence;
  const size_t first_row = tokens.size() - rows;
  size_t done = sequence.truncate(shared_length(tokens.first(first_row), sequence.tokens()));
  tokens_.assign(tokens.begin(), tokens.end());

  const size_t vocabulary = loaded_->model().spec().vocabulary;
  while (done < tokens.size()) {
    stop_if_cancelled(cancel);
    const bool wants_logits = done >= first_row;
    const size_t rest = wants_logits ? std::min(tokens.size() - done, kMostLogitRows) : first_row - done;
    const auto batch = tokens.subspan(done, std::min(rest, work.context.batch()));
    const auto logits = sequence.append(batch, wants_logits ? Sequence::Logits::all : Sequence::Logits::none);
    for (size_t row = 0; row < logits.size() / vocabulary; ++row) {
      take(done + row - first_row, logits.subspan(row * vocabulary, vocabulary));
    }
    done += batch.size();
  }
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
  const bool takes_cache = cached != 0 && cached <= options_.length && file.fingerprint() == fingerprint();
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
          .context = options_.length,
          .tokens = tokens_.size(),
          .cached_tokens = workspace_ ? workspace_->sequence.tokens().size() : 0,
          .kv_bytes = workspace_ ? workspace_->context.kv_bytes() : 0};
}

Session::Workspace& Session::workspace() {
  if (!workspace_) workspace_.emplace(loaded_->model(), threads_, options_);
  return *workspace_;
}

std::unique_ptr<Pacer> Session::make_pacer(const PacingLimits& limits) {
  const ReadSensors sensors = [this] { return readings_.latest(); };
  return std::make_unique<Pacer>(workspace().pool, limits, sensors, reporter_);
}

void Session::check(std::span<const Token> tokens) const {
  if (tokens.empty()) fail("the prompt is empty; give the model some text to go on from");
  if (tokens.size() > options_.length) {
    fail("the prompt is too long: it has {} tokens and the session's context holds {}", tokens.size(), options_.length);
  }
  loaded_->check_tokens(tokens);
}

uint64_t Session::fingerprint() {
  if (!fingerprint_) {
    fingerprint_ = cache_fingerprint(loaded_->model(), loaded_->fingerprint(), workspace().pool, options_);
  }
  return *fingerprint_;
}

}  // namespace lowbit::capi

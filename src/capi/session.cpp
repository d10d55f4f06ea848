#include "capi/session.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "capi/engine_options.h"
#include "engine/batching/reply_job.h"
#include "engine/batching/run_jobs.h"
#include "engine/notices.h"
#include "engine/saved_state/state_file.h"
#include "engine/shared_length.h"
#include "model/check_tokens.h"

namespace lowbit::capi {

Session::Session(const lowbit_model& model, const lowbit_session_options& options)
    : loaded_(model.loaded), options_(engine_options_of(model, options)), reporter_(options.user, options.on_notice) {
  const Context& context = workspace().engine.context();
  options_.context.length = context.max_length();
  announce_settings(context, options_.context, {.kv = text_or_empty(options.kv).empty()}, reporter_);
}

const lowbit_reply& Session::respond(const lowbit_request& request, const lowbit_listener& listener) {
  check_request(request, *loaded_, workspace().engine.context());
  replies_.clear();
  ReplyAssembler& reply = replies_.emplace_back(request, 0);
  GenerationHooks hooks{.on_text = [&](std::string_view text) { reply.add_text(text, listener); },
                        .is_cancelled = [&] { return reply.is_declined() || is_cancelled(listener.cancel); }};
  reply.finish(generate(reply.chat(), std::move(hooks)), listener);
  return reply.result();
}

std::vector<const lowbit_reply*> Session::respond_batch(std::span<const lowbit_request* const> requests,
                                                        size_t parallel, const lowbit_listener& listener) {
  Engine& engine = workspace().engine;
  replies_.clear();
  std::vector<const lowbit_reply*> results;
  for (size_t index = 0; index < requests.size(); ++index) {
    const lowbit_request& request = *required(requests[index], fmt::format("requests[{}]", index));
    try {
      check_request(request, *loaded_, engine.context());
    } catch (const Error& error) {
      fail_on(error.code(), error.option(), "requests[{}]: {}", index, error.what());
    }
    results.push_back(&replies_.emplace_back(request, index).result());
  }

  const auto job_of = [&](ReplyAssembler& reply) {
    const auto on_event = [&reply, &listener](const ReplyEvent& event) {
      // The batcher throws a job's error below.
      if (!event.end || !event.end->cause) reply.add_event(event, listener);
    };
    ReplyHooks hooks{on_event, [&reply, &listener] { return reply.is_declined() || is_cancelled(listener.cancel); },
                     [&reply](Token token) { reply.add_token(token); }};
    return std::make_unique<ReplyJob>(reply.spec(), std::move(hooks), loaded_->tokenizer(), engine.context());
  };
  const Pace pace = begin_pacing([&] { return is_cancelled(listener.cancel); });
  Batcher batcher(engine.context(), {}, engine.speculator());
  for (auto next = replies_.begin(); next != replies_.end() || batcher.size() > 0;) {
    for (; next != replies_.end() && batcher.size() < parallel; ++next) batcher.add(job_of(*next));
    batcher.step(pace);
    batcher.throw_if_a_job_failed();
  }
  return results;
}

Reply Session::generate(const PreparedChat& chat, GenerationHooks hooks) {
  std::vector<Token> tokens = chat.prompt.ids;
  Workspace& work = workspace();
  hooks.pace = begin_pacing(hooks.is_cancelled);
  try {
    Reply reply =
        lowbit::generate(work.sequence, loaded_->tokenizer(), tokens, chat.options, hooks, work.engine.speculator());
    tokens.insert(tokens.end(), reply.ids.begin(), reply.ids.end());
    tokens_ = std::move(tokens);
    return reply;
  } catch (...) {
    const std::span<const Token> cached = work.sequence.tokens();
    if (shared_length(cached, tokens_) < cached.size()) tokens_.assign(cached.begin(), cached.end());
    throw;
  }
}

Pace Session::begin_pacing(const std::function<bool()>& is_cancelled) {
  Workspace& work = workspace();
  if (!work.pacer) work.pacer = make_pacer(limits_);
  return work.pacer->begin_reply(is_cancelled);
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
  require_logits(loaded_->model().spec());
  const bool has_cache = info().cached_tokens != 0;
  write_state(path, ModelIdentity(loaded_->model()), tokens_, has_cache ? &workspace_->sequence : nullptr,
              has_cache ? fingerprint(tokens_) : 0);
}

void Session::restore(const std::filesystem::path& path) {
  require_logits(loaded_->model().spec());
  const StateFile file(path, loaded_->model());
  std::vector<Token> tokens = file.tokens();
  const size_t cached = file.cached_tokens();
  const bool takes_cache =
      cached != 0 && cached <= options_.context.length && file.fingerprint() == fingerprint(tokens);
  if (takes_cache) {
    file.restore(workspace().sequence);
  } else if (workspace_) {
    workspace_->sequence.truncate(0);
  }
  tokens_ = std::move(tokens);
  if (cached == 0 || takes_cache) return;
  reporter_.notice(fmt::format(
      "the cache in {} was made with other weights, formats, context, CPU or release, so its tokens are computed again",
      path.string()));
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
  require_logits(loaded_->model().spec());
  check_prompt_length(tokens.size(), workspace().engine.context());
  check_tokens(tokens, loaded_->model().spec().vocabulary);
}

uint64_t Session::fingerprint(std::span<const Token> tokens) {
  if (!fingerprint_) {
    fingerprint_ =
        cache_fingerprint(loaded_->model(), loaded_->fingerprint(), workspace().engine.pool(), options_.context);
  }
  if (std::ranges::none_of(tokens, is_picture_row) || !loaded_->text().takes_pictures()) return *fingerprint_;
  return *fingerprint_ ^ pictures_fingerprint(loaded_->model(), workspace().engine.pool());
}

}  // namespace lowbit::capi

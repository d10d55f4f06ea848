#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "capi/app_readings.h"
#include "capi/boundary.h"
#include "capi/model_handle.h"
#include "capi/reply_assembler.h"
#include "engine/batching/batcher.h"
#include "engine/engine.h"
#include "engine/pacing/pacer.h"

namespace lowbit::capi {

/// One sequence, with the threads and the cache that compute it. Only `readings` is thread-safe.
class Session {
 public:
  Session(const lowbit_model& model, const lowbit_session_options& options);

  /// The replies of these two are valid until either is called again.
  const lowbit_reply& respond(const lowbit_request& request, const lowbit_listener& listener);
  std::vector<const lowbit_reply*> respond_batch(std::span<const lowbit_request* const> requests, size_t parallel,
                                                 const lowbit_listener& listener);

  using TakeRow = std::function<void(size_t row, std::span<const float> logits)>;
  /// Prefills `tokens`, and calls `take` with the logits of each of the last `rows` tokens.
  void compute(std::span<const Token> tokens, size_t rows, const lowbit_cancel* cancel, const TakeRow& take);

  void trim() { workspace_.reset(); }
  void save(const std::filesystem::path& path);
  void restore(const std::filesystem::path& path);

  void set_limits(const PacingLimits& limits);
  AppReadings& readings() { return readings_; }

  const std::shared_ptr<const LoadedModel>& loaded() const { return loaded_; }
  Context& context() { return workspace().engine.context(); }
  std::span<const Token> tokens() const { return tokens_; }
  lowbit_session_info info() const;

 private:
  /// Everything that `trim` frees.
  struct Workspace {
    Workspace(std::shared_ptr<const LoadedModel> loaded, const EngineOptions& options)
        : engine(std::move(loaded), options), sequence(engine.context()) {}

    Engine engine;
    Sequence sequence;
    std::unique_ptr<Pacer> pacer;
  };

  Workspace& workspace();
  std::unique_ptr<Pacer> make_pacer(const PacingLimits& limits);
  Reply generate(const PreparedChat& chat, GenerationHooks hooks);
  Pace begin_pacing(const std::function<bool()>& is_cancelled);
  void check(std::span<const Token> tokens);
  /// Of all that decides the cache of these tokens.
  uint64_t fingerprint(std::span<const Token> tokens);

  std::shared_ptr<const LoadedModel> loaded_;
  EngineOptions options_;
  CallbackReporter reporter_;
  AppReadings readings_;
  PacingLimits limits_{.headroom = kDefaultHeadroomLimit};
  std::optional<Workspace> workspace_;
  std::vector<Token> tokens_;  ///< The workspace's KV cache holds a prefix of these.
  std::optional<uint64_t> fingerprint_;
  std::deque<ReplyAssembler> replies_;
};

}  // namespace lowbit::capi

struct lowbit_session {
  lowbit::capi::Session session;
  std::atomic<bool> is_busy = false;
};

namespace lowbit::capi {

/// Runs `body(session)` as the only call on that session.
template <class Body>
lowbit_status with_session(lowbit_session* handle, const Body& body) noexcept {
  bool has_claimed = false;
  const lowbit_status status = guarded([&] {
    has_claimed = !required(handle, "session")->is_busy.exchange(true);
    if (!has_claimed) throw Refusal(LOWBIT_BUSY, "another call is using the session; give each thread its own");
    body(handle->session);
  });
  if (has_claimed) handle->is_busy = false;
  return status;
}

}  // namespace lowbit::capi

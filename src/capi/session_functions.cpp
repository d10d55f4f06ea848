#include "capi/boundary.h"
#include "capi/session.h"

namespace lowbit::capi {
namespace {

std::optional<double> limit_or_none(double limit, std::string_view name) {
  if (!(limit >= 0)) refuse_argument("the limit on {} is {}; give 0 for none", name, limit);
  return limit == 0 ? std::nullopt : std::optional(limit);
}

}  // namespace
}  // namespace lowbit::capi

using namespace lowbit::capi;

lowbit_status lowbit_session_create(const lowbit_model* model, const lowbit_session_options* options,
                                    lowbit_session** session) {
  return guarded([&] {
    lowbit_session*& result = cleared(session, "session");
    result = new lowbit_session{Session(*required(model, "model"), read_struct(options, "options"))};
  });
}

void lowbit_session_free(lowbit_session* session) {
  delete session;
}

lowbit_status lowbit_session_describe(lowbit_session* session, lowbit_session_info* info) {
  return with_session(session, [&](const Session& own) { write_struct(own.info(), info, "info"); });
}

lowbit_status lowbit_session_tokens(lowbit_session* session, lowbit_token** tokens, size_t* count) {
  // Clear the outputs first, since claiming the session may fail.
  if (tokens != nullptr) *tokens = nullptr;
  if (count != nullptr) *count = 0;
  return with_session(session, [&](const Session& own) {
    required(tokens, "tokens");
    required(count, "count");
    *tokens = hand_over(own.tokens());
    *count = own.tokens().size();
  });
}

lowbit_status lowbit_session_trim(lowbit_session* session) {
  return with_session(session, [](Session& own) { own.trim(); });
}

lowbit_status lowbit_session_save(lowbit_session* session, const char* path) {
  return with_session(session, [&](Session& own) { own.save(required(path, "path")); });
}

lowbit_status lowbit_session_restore(lowbit_session* session, const char* path) {
  return with_session(session, [&](Session& own) { own.restore(required(path, "path")); });
}

lowbit_status lowbit_session_pace(lowbit_session* session, const lowbit_pacing* limits) {
  return with_session(session, [&](Session& own) {
    const lowbit_pacing given = read_struct(limits, "limits");
    own.set_limits({.tokens_per_second = limit_or_none(given.tokens_per_second, "tokens_per_second"),
                    .celsius = limit_or_none(given.celsius, "celsius"),
                    .watts = limit_or_none(given.watts, "watts"),
                    .headroom = limit_or_none(given.headroom, "headroom").value_or(kDefaultHeadroomLimit)});
  });
}

lowbit_status lowbit_session_report(lowbit_session* session, int32_t reading, double value) {
  return guarded([&] { required(session, "session")->session.readings().report(reading, value); });
}

#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "server/protocols/protocols.h"

namespace lowbit {
namespace {

/// It has the members of both OpenAI's model object and Anthropic's.
Json describe_model(const OfferedModel& model, Api& api) {
  Json description = {{"id", model.name},
                      {"object", "model"},
                      {"created", model.modified},
                      {"owned_by", "lowbit"},
                      {"type", "model"},
                      {"display_name", model.name},
                      {"created_at", utc_time(model.modified)}};
  for (const LoadedModels::Status& loaded : api.models.statuses()) {
    if (loaded.model.name == model.name) description["max_model_len"] = loaded.max_length;
  }
  return description;
}

HttpResponse list_models(Api& api) {
  Json models = Json::array();
  for (const OfferedModel& model : api.catalog.list()) models.push_back(describe_model(model, api));
  return json_response({{"object", "list"}, {"data", std::move(models)}, {"has_more", false}});
}

HttpResponse show_model(std::string_view path, Api& api) {
  constexpr std::string_view kBeforeName = "/models/";
  const auto model = api.catalog.find(path.substr(path.find(kBeforeName) + kBeforeName.size()));
  if (!model) throw ApiError(404, "there is no such model; /v1/models lists them", "model_not_found", "model");
  return json_response(describe_model(*model, api));
}

/// The route needs no key, so the cause of a failure, which may name a file, is told only to those who have one.
HttpResponse health(const HttpRequest& request, Api& api) {
  const std::optional<std::string> failure = api.models.failure();
  if (!failure) return json_response({{"status", "ok"}});
  throw ApiError(503, api.access.key_index(request) ? *failure : "the model's last step failed", "step_failed");
}

}  // namespace

Protocol status_protocol(Api& api) {
  const auto metrics = [&api](const HttpRequest&) {
    return HttpResponse{.content_type = "text/plain; version=0.0.4",
                        .body = api.metrics.text(api.models.statistics(), api.budget.held_bytes())};
  };
  return {{
      {"GET", "/v1/models", [&api](const HttpRequest&) { return list_models(api); }},
      {"GET", "/v1/models/*", [&api](const HttpRequest& request) { return show_model(request.path, api); }},
      // Counters that move with each request would tell one client the lengths of another's prompts and replies.
      {"GET", "/metrics", metrics, Audience::first_key},
      {"GET", "/health", [&api](const HttpRequest& request) { return health(request, api); }, Audience::anyone},
  }};
}

}  // namespace lowbit

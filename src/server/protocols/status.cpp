#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <page_files.h>

#include "server/protocols/protocols.h"

namespace lowbit {
namespace {

/// The chat page's Content-Security-Policy. Even if model output became markup, nothing in it could run or load.
constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'";

Route page_route(std::string_view path, std::string_view type, std::string_view text) {
  const auto answer = [=](const HttpRequest&) {
    return HttpResponse{.content_type = fmt::format("{}; charset=utf-8", type),
                        .body = std::string(text),
                        .headers = {{"Content-Security-Policy", kPagePolicy}}};
  };
  return {"GET", path, answer, Audience::anyone};
}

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

std::string utc_time(std::time_t time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(time));
}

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
      page_route("/", "text/html", kPageHtml),
      page_route("/chat.css", "text/css", kPageCss),
      page_route("/chat.js", "text/javascript", kPageScript),
  }};
}

}  // namespace lowbit

#include "server/routes.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>
#include <page_files.h>

#include "server/memory_estimates.h"
#include "server/respond.h"
#include "server/tokenizing.h"

namespace lowbit {
namespace {

/// Parsing and tokenizing take many times a body's size in memory, so larger bodies are read one at a time.
constexpr size_t kLargeBodyBytes = 100'000;

/// The chat page's Content-Security-Policy. Even if model output became markup, nothing in it could run or load.
constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'";

}  // namespace

Routes::Routes(const ServedModel& model, Scheduler& scheduler, const RequestBudget& budget, Access access,
               size_t most_body_bytes)
    : model_(model),
      scheduler_(scheduler),
      budget_(budget),
      access_(std::move(access)),
      most_body_bytes_(most_body_bytes) {
  add_api();
  add_page();
}

template <class Result>
Result Routes::read_body(HttpRequest& request,
                         Result (*read)(const Field& body, const ServedModel& model, const SharedAccount& account)) {
  std::unique_lock lock(reading_large_body_, std::defer_lock);
  if (request.body.size() > kLargeBodyBytes) lock.lock();
  const MemoryLease tree(request.account, "parsing the body", bytes_to_parse(request.body));
  const Json body = parse_json(request.body, "the body");
  request.drop_body();
  if (!body.is_object()) fail("the body must be a JSON object");
  return read(Field(body), model_, request.account);
}

void Routes::add_api() {
  const auto generating = [this](auto read_request) {
    return [this, read_request](HttpRequest& request) {
      GenerationRequest generation = read_body(request, read_request);
      for (ReplySpec& job : generation.jobs) {
        if (job.cache_scope) job.cache_scope->insert(0, fmt::format("{}:", *access_.key_index(request)));
      }
      return respond_to(std::move(generation), request, model_.name, scheduler_, metrics_);
    };
  };
  const auto tokenizing = [this](auto answer_body) {
    return [this, answer_body](HttpRequest& request) { return read_body(request, answer_body); };
  };
  const auto list_models = [this](const HttpRequest&) {
    return json_response({{"object", "list"}, {"data", Json::array({describe_model()})}});
  };
  const auto show_model = [this](const HttpRequest& request) {
    if (request.path.ends_with("/models/" + model_.name)) return json_response(describe_model());
    throw ApiError(404, fmt::format("the only model here is '{}'", model_.name), "model_not_found", "model");
  };
  const auto metrics = [this](const HttpRequest&) {
    return HttpResponse{.content_type = "text/plain; version=0.0.4",
                        .body = metrics_.text(scheduler_.statistics(), budget_.held_bytes())};
  };
  routes_ = {
      {"POST", "/v1/chat/completions", Audience::any_key, generating(read_chat_request)},
      {"POST", "/v1/completions", Audience::any_key, generating(read_completion_request)},
      {"POST", "/tokenize", Audience::any_key, tokenizing(answer_tokenize)},
      {"POST", "/detokenize", Audience::any_key, tokenizing(answer_detokenize)},
      {"GET", "/v1/models", Audience::any_key, list_models},
      {"GET", "/v1/models/*", Audience::any_key, show_model},
      // Counters that move with each request would tell one client the lengths of another's prompts and replies.
      {"GET", "/metrics", Audience::first_key, metrics},
      {"GET", "/health", Audience::anyone, [this](const HttpRequest& request) { return health(request); }},
  };
}

void Routes::add_page() {
  const auto add = [this](std::string_view path, std::string_view type, std::string_view text) {
    routes_.push_back({"GET", path, Audience::anyone, [=](const HttpRequest&) {
                         return HttpResponse{.content_type = fmt::format("{}; charset=utf-8", type),
                                             .body = std::string(text),
                                             .headers = {{"Content-Security-Policy", kPagePolicy}}};
                       }});
  };
  add("/", "text/html", kPageHtml);
  add("/chat.css", "text/css", kPageCss);
  add("/chat.js", "text/javascript", kPageScript);
}

HttpHandlers Routes::handlers() {
  const auto wants_body = [this](const HttpRequest& request) {
    return request.method == "POST" && !access_.check_host_and_origin(request) && access_.key_index(request);
  };
  return {.wants_body = wants_body, .respond = [this](HttpRequest& request) { return respond(request); }};
}

/// Clients differ on whether their base address has the /v1, so every route is there with and without it.
const Routes::Route* Routes::find(std::string_view path) const {
  const auto unversioned = [](std::string_view text) { return text.substr(text.starts_with("/v1/") ? 3 : 0); };
  const auto found = std::ranges::find_if(routes_, [&](const Route& route) {
    const std::string_view pattern = unversioned(route.path);
    if (pattern.ends_with('*')) return unversioned(path).starts_with(pattern.substr(0, pattern.size() - 1));
    return unversioned(path) == pattern;
  });
  return found == routes_.end() ? nullptr : &*found;
}

HttpResponse Routes::respond(HttpRequest& request) {
  const Route* route = find(request.path);
  HttpResponse response;
  try {
    response = answer(request, route);
  } catch (const ApiError& error) {
    response = error.response();
  } catch (const OverBudget& error) {
    response = ApiError(503, error.what(), "out_of_memory").response();
  } catch (const Error& error) {
    response = ApiError(error).response();
  } catch (const std::exception& error) {
    response = ApiError(500, error.what()).response();
  }
  request.drop_body();
  if (response.status == 405) response.headers.emplace_back("Allow", route->method);
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  access_.add_cors_headers(request, response);
  metrics_.count_response(route != nullptr ? route->path : "other", response.status);
  return response;
}

HttpResponse Routes::answer(HttpRequest& request, const Route* route) const {
  if (const auto refusal = access_.check_host_and_origin(request)) return refusal->response();
  if (route == nullptr) throw ApiError(404, "there is no such route; see /v1/chat/completions", "not_found");
  if (request.method == "OPTIONS") return {.status = 204};
  if (route->method != (request.method == "HEAD" ? "GET" : request.method)) {
    throw ApiError(405, fmt::format("{} takes {}", route->path, route->method), "method_not_allowed");
  }
  const std::optional<size_t> key = access_.key_index(request);
  if (route->audience != Audience::anyone && !key) {
    throw ApiError(401, "the API key is missing or wrong; send 'Authorization: Bearer KEY'", "invalid_api_key");
  }
  if (route->audience == Audience::first_key && *key != 0) {
    throw ApiError(403, fmt::format("{} covers all clients, so it takes only the server's first API key", route->path),
                   "key_not_allowed");
  }
  if (request.is_too_large) {
    throw ApiError(413, fmt::format("the body has more than {} bytes; see --max-body", most_body_bytes_), "too_large");
  }
  if (!request.memory_error.empty()) throw OverBudget(request.memory_error);
  return route->answer(request);
}

/// The route needs no key, so the cause of a failure, which may name a file, is told only to those who have one.
HttpResponse Routes::health(const HttpRequest& request) const {
  const std::optional<std::string> failure = scheduler_.failure();
  if (!failure) return json_response({{"status", "ok"}});
  throw ApiError(503, access_.key_index(request) ? *failure : "the model's last step failed", "step_failed");
}

Json Routes::describe_model() const {
  return {{"id", model_.name},
          {"object", "model"},
          {"created", started_},
          {"owned_by", "lowbit"},
          {"max_model_len", model_.max_length}};
}

}  // namespace lowbit

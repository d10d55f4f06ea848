#pragma once

#include <functional>
#include <mutex>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "server/access.h"
#include "server/generation_request.h"
#include "server/metrics.h"
#include "server/models/loaded_models.h"
#include "server/models/model_catalog.h"

namespace lowbit {

/// Who may call a route, if the server has API keys.
enum class Audience { anyone, any_key, first_key };

struct Route {
  std::string_view method;
  std::string_view path;  ///< A trailing * matches any suffix.
  std::function<HttpResponse(HttpRequest& request)> answer;
  Audience audience = Audience::any_key;
};

/// One API that clients speak. It only translates: to a ChatRequest, and from ChatEvents.
struct Protocol {
  std::vector<Route> routes;
  std::function<Json(const ApiError& error)> error_body = &ApiError::json;
  /// Paths that start so and have no route get its form of error too.
  std::string_view path_prefix{};
};

/// A request's body as a JSON object. Parsing and tokenizing take many times a body's size in memory, so while a large
/// one lives, no other large one is parsed.
struct ParsedBody {
  std::unique_lock<std::mutex> turn;
  MemoryLease memory;
  Json json;
};

/// What every protocol's routes work with, on any thread.
class Api {
 public:
  /// These must outlive it.
  Api(ModelCatalog& its_catalog, LoadedModels& its_models, RequestBudget& its_budget, Access its_access)
      : catalog(its_catalog), models(its_models), budget(its_budget), access(std::move(its_access)) {}

  /// Frees the body's text.
  ParsedBody parse(HttpRequest& request);

  /// Reads a request for a model into a response, or into jobs to run.
  using Reader = std::function<std::variant<HttpResponse, GenerationRequest>(const ModelCall& call)>;
  /// Loads the model that the body names, if need be, and answers as `read` says.
  HttpResponse answer(HttpRequest& request, ParsedBody body, const Reader& read);
  Route post(std::string_view path, Reader read);

  ModelCatalog& catalog;
  LoadedModels& models;
  RequestBudget& budget;
  const Access access;
  Metrics metrics;

 private:
  std::mutex large_body_;
};

}  // namespace lowbit

#pragma once

#include <ctime>
#include <functional>
#include <mutex>
#include <string_view>
#include <vector>

#include "engine/batching/scheduler.h"
#include "server/access.h"
#include "server/field.h"
#include "server/http.h"
#include "server/metrics.h"
#include "server/served_model.h"

namespace lowbit {

/// Answers every request, on any thread. The model, the scheduler and the budget must outlive it.
class Routes {
 public:
  Routes(const ServedModel& model, Scheduler& scheduler, const RequestBudget& budget, Access access,
         size_t most_body_bytes);
  Routes(const Routes&) = delete;
  Routes& operator=(const Routes&) = delete;

  HttpHandlers handlers();

 private:
  /// Who may call a route, if the server has API keys.
  enum class Audience { anyone, any_key, first_key };

  struct Route {
    std::string_view method;
    std::string_view path;  ///< A trailing * matches any suffix.
    Audience audience;
    std::function<HttpResponse(HttpRequest& request)> answer;
  };

  /// Frees the body's text once it is parsed, and its tree once `read` returns.
  template <class Result>
  Result read_body(HttpRequest& request,
                   Result (*read)(const Field& body, const ServedModel& model, const SharedAccount& account));
  void add_api();
  void add_page();
  const Route* find(std::string_view path) const;
  HttpResponse respond(HttpRequest& request);
  HttpResponse answer(HttpRequest& request, const Route* route) const;
  HttpResponse health(const HttpRequest& request) const;
  Json describe_model() const;

  const ServedModel& model_;
  Scheduler& scheduler_;
  const RequestBudget& budget_;
  const Access access_;
  const size_t most_body_bytes_;
  const std::time_t started_ = std::time(nullptr);
  Metrics metrics_;
  std::mutex reading_large_body_;
  std::vector<Route> routes_;
};

}  // namespace lowbit

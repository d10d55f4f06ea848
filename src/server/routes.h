#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "server/api.h"

namespace lowbit {

/// Finds each request's route, checks who asks, and turns errors into responses. The Api must outlive it.
class Routes {
 public:
  /// `log` gets a line for each request, on any thread.
  Routes(Api& api, size_t most_body_bytes, std::function<void(std::string_view line)> log);
  Routes(const Routes&) = delete;
  Routes& operator=(const Routes&) = delete;

  HttpHandlers handlers();

 private:
  struct Found {
    const Protocol* protocol;
    /// If the path has no route for the method, any of its routes. Null if it has none.
    const Route* route = nullptr;
  };

  Found find(const HttpRequest& request) const;
  HttpResponse respond(HttpRequest& request);
  HttpResponse answer(HttpRequest& request, const Route* route) const;
  void log(const HttpRequest& request, int status, double seconds) const;

  Api& api_;
  const size_t most_body_bytes_;
  const std::function<void(std::string_view line)> log_;
  const std::vector<Protocol> protocols_;
};

}  // namespace lowbit

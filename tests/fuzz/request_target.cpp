#include "fuzz/harness.h"
#include "fuzz/targets.h"

#ifdef LOWBIT_SERVER
#include <memory>
#include <string>

#include "io/checkpoint.h"
#include "server/routes.h"

namespace lowbit::fuzz {
namespace {

std::unique_ptr<ServedModel> load_for_requests(const OfferedModel& model, const SchedulerOptions& scheduling) {
  static Reporter silent;
  const Checkpoint checkpoint(model.path);
  const auto text = std::make_shared<const ModelText>(checkpoint);
  const auto loaded = std::make_shared<const LoadedModel>(checkpoint, text, LoadOptions(), 1, silent);
  ServingOptions options{text->defaults(), false, scheduling,
                         [](ThreadPool& pool) { return Pacer(pool, {}, [] { return Readings(); }, silent); }};
  options.defaults.max_tokens = 2;
  return std::make_unique<ServedModel>(
      model.name, std::make_unique<Engine>(loaded, EngineOptions{.threads = 1, .context = {.length = 400}}), options);
}

/// A server without its sockets. Its requests come from no loopback address, so it never downloads a model.
struct RequestServer {
  RequestServer() { models.load_for_good(*catalog.single()); }

  ModelCatalog catalog{{OfferedModel::describe("tiny", "tiny", LOWBIT_TEST_DATA "/packed/v1-folder.lowbit")}};
  RequestBudget budget{50e6, [] { return 0.0; }};
  LoadedModels models{{.load = load_for_requests}};
  Api api{catalog, models, budget, {}};
  Routes routes{api, 1'000'000, [](std::string_view) {}};
};

}  // namespace

void request(std::string_view input) {
  // It is never destroyed, since its threads would outlive the other statics.
  static auto* const server = new RequestServer;
  const auto sections = sections_of(input, 2);
  HttpRequest posted;
  posted.account = std::make_shared<MemoryAccount>(server->budget);
  posted.method = "POST";
  posted.path = sections[0];
  posted.headers = {{"host", "localhost"}, {"content-type", "application/json"}};
  posted.body = sections[1];
  posted.is_abandoned = [] { return false; };
  const HttpResponse response = server->routes.handlers().respond(posted);
  require(response.status != 500, "a client cannot cause a fault of the server's: " + response.body);
  while (response.stream && response.stream()) {
  }
}

}  // namespace lowbit::fuzz
#else
void lowbit::fuzz::request(std::string_view /*input*/) {}
#endif

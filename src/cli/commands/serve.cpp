#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "base/error.h"
#include "base/names.h"
#include "cli/command.h"
#include "cli/commands/serve_access.h"
#include "cli/commands/serve_models.h"
#include "cli/running_models.h"
#include "cli/terminal/terminal.h"
#include "os/signals.h"
#include "server/routes.h"

namespace lowbit {
namespace {

constexpr size_t kMegabyte = 1'000'000;

/// Flags of llama-server that would change nothing here.
struct IneffectiveFlag {
  const char* names;
  const char* placeholder;
  const char* reason;
};
constexpr IneffectiveFlag kIneffectiveFlags[] = {
    {"--jinja", "", "the model's own chat template is always used"},
    {"-ngl,--gpu-layers,--n-gpu-layers", "N", "every layer runs on the CPU"},
    {"-fa,--flash-attn", "on|off|auto", "attention has one implementation"},
    {"-cb,--cont-batching", "", "requests are always batched"},
    {"--metrics", "", "/metrics is always served"},
};

class Serve : public Command {
 public:
  Serve() : Command("serve", "Answer the APIs of OpenAI, Anthropic and Ollama, with a chat page") {}

  void declare(Options& options) override {
    options.text("--host", "ADDRESS", http_.host, "Where to listen (default: 127.0.0.1, this machine alone)");
    options.count("--port", port_, {0, 65535}, "Port; 0 takes any that is free (default: 8080)");
    access_.declare(options);
    options.count("--max-body", body_megabytes_, {1, 4096}, "Most MB in a request (default: 16)");
    options.number("--grace", grace_seconds_, {0, 86400}, "Seconds that replies get to finish on SIGTERM (default: 5)");
    models_.declare(options);
    options.group("Without effect", [&] {
      for (const IneffectiveFlag& flag : kIneffectiveFlags) declare_ineffective_flag(flag, options);
    });
  }

  std::vector<std::string> common_flags() const override {
    return {"--host", "--port", "--api-key", "--alias", "--parallel", "-c", "--weights", "--kv", "-t", "--cors"};
  }

  void run() override {
    Access access = access_.read();
    const std::vector<OfferedModel> given = models_.locate();
    ModelCatalog catalog(given);
    HttpListener listener = listen(access);
    describe_this_process(name, listener.url());
    const RunningEntry running({}, 0);

    // The models' replies use the budget, and so must end before it does.
    std::unique_ptr<RequestBudget> budget;
    LoadedModels models(models_.loading(reporter_));
    if (catalog.single() != nullptr) models.load_for_good(*catalog.single());
    budget = RequestBudget::of_process(largest_unloaded_bytes(catalog));
    if (given.empty()) announce_downloaded(catalog);
    reporter_.release();

    Api api(catalog, models, *budget, std::move(access));
    Routes routes(api, http_.most_body_bytes, print_log_line);
    os::catch_stop_requests();
    print_line(fmt::format("listening on {}", listener.url()));
    HttpServer server(std::move(listener), routes.handlers(), *budget);
    os::wait_for_stop_request();
    stop(server, models);
  }

 private:
  void declare_ineffective_flag(const IneffectiveFlag& flag, Options& options) {
    const std::string_view names = flag.names;
    const auto notice = [=, this](const std::string&) {
      reporter_.notice(fmt::format("{} has no effect: {}", names.substr(0, names.find(',')), flag.reason));
    };
    Options::Option option{flag.names, flag.placeholder,
                           fmt::format("Accepted for llama-server's sake: {}", flag.reason), notice};
    if (option.placeholder == "on|off|auto") option.optional_values = {"on", "off", "auto", "1", "0", "true", "false"};
    options.add(std::move(option));
  }

  HttpListener listen(Access& access) {
    http_.port = static_cast<uint16_t>(port_);
    http_.most_body_bytes = body_megabytes_ * kMegabyte;
    // So that a full queue is met with a 429, and not with a closed connection.
    http_.busy_connections = static_cast<unsigned>(models_.scheduling().parallel + models_.scheduling().queue);
    HttpListener listener(http_);
    access.host = http_.host;
    access.is_loopback = listener.is_loopback();
    if (!access.api_keys.empty()) {
      reporter_.notice("requests need an API key");
    } else if (!access.is_loopback) {
      reporter_.notice("anyone who can reach this address can use the model; --api-key prevents that");
    }
    return listener;
  }

  static double largest_unloaded_bytes(ModelCatalog& catalog) {
    if (catalog.single() != nullptr) return 0;
    uint64_t largest = 0;
    for (const OfferedModel& model : catalog.list()) largest = std::max(largest, model.file_bytes);
    return static_cast<double>(largest);
  }

  void announce_downloaded(ModelCatalog& catalog) {
    const std::vector<OfferedModel> models = catalog.list();
    reporter_.notice(models.empty() ? "no model has been downloaded yet; lowbit pull adds one while the server runs"
                                    : "offering " + list_names(models, &OfferedModel::name));
  }

  void stop(HttpServer& server, LoadedModels& models) const {
    using std::chrono::milliseconds;
    server.stop_accepting();
    const Stopwatch stopwatch;
    while (stopwatch.seconds() < grace_seconds_.value_or(5) && os::stop_requests() < 2) {
      if (server.wait_until_idle(milliseconds(50))) break;
    }
    models.cancel_all();
    // Allow time for the last step to finish, and for clients to receive the shutdown error.
    server.wait_until_idle(milliseconds(3000));
  }

  ServedModelFlags models_;
  AccessFlags access_;
  HttpOptions http_;
  size_t port_ = http_.port;
  size_t body_megabytes_ = http_.most_body_bytes / kMegabyte;
  std::optional<double> grace_seconds_;
  TerminalReporter reporter_;
};

}  // namespace

std::unique_ptr<Command> serve_command() {
  return std::make_unique<Serve>();
}

}  // namespace lowbit

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include <unistd.h>

#include "base/error.h"
#include "base/split_list.h"
#include "cli/command.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/pacing_flags.h"
#include "cli/flags/speculation_flags.h"
#include "cli/terminal/reply.h"
#include "cli/terminal/terminal.h"
#include "io/text_file.h"
#include "server/routes.h"

namespace lowbit {
namespace {

constexpr size_t kMegabyte = 1'000'000;

/// Catches SIGTERM and SIGINT for as long as the process lives, whichever thread they reach.
class StopSignals {
 public:
  StopSignals() {
    if (pipe(ends) != 0) fail("cannot make a pipe; too many files are open");
    for (const int number : {SIGTERM, SIGINT}) std::signal(number, note);
  }

  void wait() const {
    for (char byte = 0; read(ends[0], &byte, 1) != 1;) {
    }
  }

  bool came_twice() const { return count > 1; }

 private:
  static void note(int /*number*/) {
    if (++count == 1 && write(ends[1], "!", 1) != 1) _exit(1);
  }

  static inline int ends[2];
  static inline std::atomic<int> count;
};

class Serve : public Command {
 public:
  Serve() : Command("serve", "Answer OpenAI's API over HTTP, with a chat page") {}

  void declare(Options& options) override {
    options.text("--host", "ADDRESS", http_.host, "Where to listen (default: 127.0.0.1, this machine alone)");
    options.count("--port", port_, {0, 65535}, "Port; 0 takes any that is free (default: 8080)");
    options.add({"--api-key", "KEY",
                 "Demand this key, or one of a list with commas; may be repeated (default: $LOWBIT_API_KEY)",
                 [this](const std::string& list) {
                   if (!add_keys(list))
                     throw UsageError("--api-key takes keys that are not empty, with commas between");
                 }});
    options.add({"--api-key-file", "FILE", "Also take the keys in this file, one on each line; may be repeated",
                 [this](const std::string& path) { key_files_.push_back(path); }});
    options.add({"--cors", "ORIGIN", "Let pages from this origin, or * for any, call the server; may be repeated",
                 [this](const std::string& origin) {
                   access_.origins.push_back(origin.substr(0, origin.find_last_not_of('/') + 1));
                 }});
    options.text("-a,--alias", "NAME", alias_, "The model's name in responses");
    options.count("-np,--parallel", parallel_, {1, 256}, "Most replies computed at once (default: 16)");
    options.count("--queue", scheduling_.queue, {0, 4096}, "Most requests that wait; more get 429 (default: 64)");
    options.count("-cram,--cache-ram", cache_megabytes_, {0, 1e9},
                  "Forget prefixes when the KV cache passes N MB (default: 2000)");
    options.count("--max-body", body_megabytes_, {1, 4096}, "Most MB in a request (default: 16)");
    options.number("--grace", grace_seconds_, {0, 86400}, "Seconds that replies get to finish on SIGTERM (default: 5)");
    generation_.declare(options);
    speculation_.declare(options);
    pacing_.declare(options);
    model_.declare(options);
  }

  void run() override {
    speculation_.check();
    pacing_.check();
    scheduling_.parallel = parallel_.value_or(scheduling_.parallel);
    read_keys();
    const std::filesystem::path path = model_.locate(Parts::everything);
    HttpListener listener = listen();
    const Checkpoint checkpoint = model_.open_to_run(path, reporter_);
    const auto loaded = model_.load_model(checkpoint, std::make_shared<const ModelText>(checkpoint), reporter_);
    Engine engine(loaded, speculation_.engine_options(model_));
    model_.announce(engine, reporter_);
    RequestBudget budget = RequestBudget::of_process();
    // The defaults are upper limits that few servers reach, so memory is checked only if both -np and -c are given.
    if (parallel_ && model_.context.length != 0) engine.context().require_room_for(*parallel_, model_.context.length);
    const ServedModel model(public_name(path), engine, generation_.applied_to(loaded->text().defaults()));
    if (!model.chat_fault().empty()) reporter_.notice(model.chat_fault());
    Pacer pacer = pacing_.pacer(engine.pool(), reporter_);
    scheduling_.pacer = &pacer;
    scheduling_.speculator = engine.speculator();
    scheduling_.prefixes.bytes = cache_megabytes_ * kMegabyte;
    reporter_.release();

    Scheduler scheduler(engine.context(), loaded->tokenizer(), scheduling_);
    Routes routes(model, scheduler, budget, access_, http_.most_body_bytes);
    const StopSignals signals;
    print_line(fmt::format("listening on {}", listener.url()));
    HttpServer server(std::move(listener), routes.handlers(), budget);
    signals.wait();
    stop(server, scheduler, signals);
  }

 private:
  /// Returns false if a key is empty, which most likely comes from an unset variable.
  bool add_keys(std::string_view list) {
    try {
      for (std::string& key : split_list(list)) access_.api_keys.push_back(std::move(key));
      return true;
    } catch (const Error&) {
      // The error is dropped, since its message would print the other keys.
      return false;
    }
  }

  /// As in llama.cpp, blank lines and lines that start with # are skipped.
  void add_keys_of_file(const std::string& path) {
    const size_t keys_before = access_.api_keys.size();
    std::istringstream lines(read_text_file(path));
    for (std::string line; std::getline(lines >> std::ws, line);) {
      if (!line.starts_with('#')) access_.api_keys.push_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
    }
    if (access_.api_keys.size() == keys_before) fail("{} holds no API key; write one on each line", path);
  }

  void read_keys() {
    const char* list = std::getenv("LOWBIT_API_KEY");
    if (list != nullptr && access_.api_keys.empty() && !add_keys(list)) {
      fail("LOWBIT_API_KEY has an empty key; give it keys with commas between, or unset it to serve without one");
    }
    for (const std::string& path : key_files_) add_keys_of_file(path);
  }

  HttpListener listen() {
    http_.port = static_cast<uint16_t>(port_);
    http_.most_body_bytes = body_megabytes_ * kMegabyte;
    // So that a full queue is met with a 429, and not with a closed connection.
    http_.busy_connections = static_cast<unsigned>(scheduling_.parallel + scheduling_.queue);
    HttpListener listener(http_);
    access_.host = http_.host;
    access_.is_loopback = listener.is_loopback();
    if (!access_.is_loopback && access_.api_keys.empty()) {
      reporter_.notice("anyone who can reach this address can use the model; --api-key prevents that");
    }
    return listener;
  }

  /// The model's name in responses. It never reveals a local directory path.
  std::string public_name(const std::filesystem::path& path) const {
    if (!alias_.empty()) return alias_;
    if (path != model_.name) return model_.name;
    const std::filesystem::path whole = std::filesystem::absolute(path).lexically_normal();
    return (whole.has_filename() ? whole : whole.parent_path()).filename().string();
  }

  void stop(HttpServer& server, Scheduler& scheduler, const StopSignals& signals) const {
    using std::chrono::milliseconds;
    server.stop_accepting();
    const Stopwatch stopwatch;
    while (stopwatch.seconds() < grace_seconds_.value_or(5) && !signals.came_twice()) {
      if (server.wait_until_idle(milliseconds(50))) break;
    }
    scheduler.cancel_all();
    // Allow time for the last step to finish, and for clients to receive the shutdown error.
    server.wait_until_idle(milliseconds(3000));
  }

  ModelFlags model_;
  GenerationFlags generation_;
  SpeculationFlags speculation_;
  PacingFlags pacing_;
  HttpOptions http_;
  Access access_;
  SchedulerOptions scheduling_;
  std::vector<std::string> key_files_;
  std::string alias_;
  size_t port_ = http_.port;
  size_t cache_megabytes_ = scheduling_.prefixes.bytes / kMegabyte;
  size_t body_megabytes_ = http_.most_body_bytes / kMegabyte;
  std::optional<size_t> parallel_;
  std::optional<double> grace_seconds_;
  TerminalReporter reporter_;
};

}  // namespace

std::unique_ptr<Command> serve_command() {
  return std::make_unique<Serve>();
}

}  // namespace lowbit

#include "lab/selftest/selftest.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "cli/command.h"
#include "cli/terminal/terminal.h"
#include "lab/selftest/tiny_model.h"
#include "os/cpu.h"

namespace lowbit {
namespace {

class SelfTest : public Command {
 public:
  SelfTest() : Command("selftest", "Check this CPU's kernels against the portable ones, and a built-in model's hash") {}

  void declare(Options& options) override {
    options.texts("--isa", "NAME,...", isa_names_, "Instruction sets (default: all that this CPU has)");
    options.count("-t,--threads", threads_, {1, kMostThreads}, "Threads (default: one per core)");
    options.flag("--json", json_, "Print one JSON object");
  }

  void run() override {
    const std::vector<const Isa*> isas = chosen_isas();
    ThreadPool pool(static_cast<int>(threads_));
    const SelfTestResult result = run_selftest(isas, TinyModel::kKnownHash, pool);
    const std::vector<std::string> failures = result.failures();
    try {
      json_ ? print_json(to_json(result, pool)) : print_text(result, pool);
    } catch (const OutputClosed&) {
      // The status is the verdict, even if nobody reads the rest.
      if (failures.empty()) throw;
    }
    if (!failures.empty()) {
      fail("{} of {} checks failed, so keep to an --isa that has no failure; the first is {}", failures.size(),
           failures.size() + result.passed(), failures.front());
    }
  }

 private:
  std::vector<const Isa*> chosen_isas() const {
    std::vector<std::string_view> wanted;
    wanted.reserve(isa_names_.size());
    for (const std::string& isa : isa_names_) wanted.push_back(isa_named(isa).name);
    std::vector<const Isa*> isas = available_isas();
    std::erase_if(isas, [&](const Isa* isa) { return !wanted.empty() && std::ranges::count(wanted, isa->name) == 0; });
    return isas;
  }

  static Json to_json(const SelfTestResult& result, const ThreadPool& pool) {
    Json isas = Json::array();
    for (const auto& [isa, passed, failures, hash] : result.verdicts) {
      isas.push_back({{"isa", isa}, {"passed", passed}, {"failed", failures.size()}, {"model_hash", hash}});
    }
    Json skipped = Json::array();
    for (const auto& [isa, reason] : result.skipped) skipped.push_back({{"isa", isa}, {"reason", reason}});
    return {{"passed", result.passed()},
            {"failed", result.failures().size()},
            {"failures", result.failures()},
            {"isas", isas},
            {"skipped", skipped},
            {"known_hash", TinyModel::kKnownHash},
            {"threads", pool.size()},
            {"cpu", os::cpu_name()}};
  }

  static void print_text(const SelfTestResult& result, const ThreadPool& pool) {
    std::vector<std::vector<std::string>> table = {{"cpu", fmt::format("{}, {} threads", os::cpu_name(), pool.size())}};
    for (const auto& [isa, passed, failures, hash] : result.verdicts) {
      table.push_back(
          {std::string(isa), fmt::format("{} passed, {} failed, model hash {}", passed, failures.size(), hash)});
    }
    for (const auto& [isa, reason] : result.skipped) {
      table.push_back({std::string(isa), fmt::format("skipped: {}", reason)});
    }
    table.push_back({"total", fmt::format("{} passed, {} failed", result.passed(), result.failures().size())});
    print_table(table);
    for (const std::string& failure : result.failures()) print_line("failed: " + failure);
  }

  std::vector<std::string> isa_names_;
  size_t threads_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> selftest_command() {
  return std::make_unique<SelfTest>();
}

}  // namespace lowbit

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/running_models.h"
#include "cli/terminal/terminal.h"

namespace lowbit {
namespace {

class Ps : public Command {
 public:
  Ps() : Command("ps", "List the models that are loaded now, and the servers that are running") {}

  void declare(Options& options) override { options.flag("--json", json_, "Print one JSON object"); }

  void run() override {
    Json list = Json::array();
    std::vector<std::vector<std::string>> table = {{"MODEL", "WEIGHTS", "PID", "COMMAND", "ADDRESS"}};
    for (const RunningModel& one : running_models()) {
      list.push_back({{"model", one.model},
                      {"weight_bytes", one.weight_bytes},
                      {"pid", one.pid},
                      {"command", one.command},
                      {"address", one.address}});
      const bool is_idle = one.model.empty();
      table.push_back({is_idle ? "(none loaded)" : one.model, is_idle ? "" : readable_size(one.weight_bytes),
                       std::to_string(one.pid), one.command, one.address});
    }
    if (json_) return print_json({{"running", std::move(list)}});
    print_table(table);
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> ps_command() {
  return std::make_unique<Ps>();
}

}  // namespace lowbit

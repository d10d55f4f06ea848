#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/terminal/terminal.h"
#include "engine/download_check.h"
#include "io/locate.h"

namespace lowbit {
namespace {

class Pull : public Command {
 public:
  Pull() : Command("pull", "Download a model, or its newest revision, and print its path") {}

  void declare(Options& options) override {
    options.operand("MODEL,-m,--model,-hf", "NAME", model_,
                    "owner/name[:file or tag] on the Hugging Face hub, its URL, or a short name");
    options.flag("--json", json_, "Print one JSON object");
  }

  void run() override {
    if (model_.empty()) throw UsageError("name a MODEL: owner/name on the Hugging Face hub");
    DownloadReporter reporter;
    const std::string path = pull_model(model_, download_check(ModelUse::run), reporter).string();
    if (json_) {
      print_json({{"model", model_}, {"path", path}});
    } else {
      print_line(path);
    }
  }

 private:
  std::string model_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> pull_command() {
  return std::make_unique<Pull>();
}

}  // namespace lowbit

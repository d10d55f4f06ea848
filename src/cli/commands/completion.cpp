#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/commands/completion_scripts.h"
#include "cli/terminal/terminal.h"

namespace lowbit {
namespace {

class ShellCompletion : public Command {
 public:
  ShellCompletion() : Command("completion", "Print the script with which a shell completes these commands") {}

  void declare(Options& options) override {
    options.text("SHELL", "bash|zsh|fish", shell_, "The shell to write it for");
    options.flag("--json", json_, "Print one JSON object");
  }

  void run() override {
    const std::string text = script();
    if (json_) return print_json({{"shell", shell_}, {"script", text}});
    print(text);
  }

 private:
  std::string script() const {
    std::vector<CommandOutline> outlines;
    for (const auto& command : all_commands) outlines.push_back(outline_of(*command));
    if (shell_ == "bash") return bash_completion(outlines);
    if (shell_ == "zsh") return zsh_completion(outlines);
    if (shell_ == "fish") return fish_completion(outlines);
    throw UsageError("name a shell: lowbit completion bash, zsh or fish");
  }

  std::string shell_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> completion_command() {
  return std::make_unique<ShellCompletion>();
}

}  // namespace lowbit

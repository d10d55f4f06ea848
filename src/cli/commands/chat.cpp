#include <memory>
#include <string>
#include <vector>

#include "cli/chat/chat_loop.h"
#include "cli/command.h"

namespace lowbit {
namespace {

class Chat : public Command {
 public:
  Chat() : Command("chat", "Hold a conversation, on a terminal or with one message on each line of the input") {}

  void declare(Options& options) override {
    flags_.model.declare_name(options);
    flags_.declare(options);
  }

  std::vector<std::string> common_flags() const override {
    return {"--system", "--think", "--temp", "-n", "-c", "--weights", "--kv", "-t", "--lora", "--quiet"};
  }

  void run() override {
    flags_.check();
    hold_chat(flags_);
  }

 private:
  ReplyFlags flags_;
};

}  // namespace

std::unique_ptr<Command> chat_command() {
  return std::make_unique<Chat>();
}

}  // namespace lowbit

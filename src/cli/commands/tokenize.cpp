#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "chat/chat_model.h"
#include "cli/command.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/prompt_flags.h"
#include "cli/terminal/terminal.h"
#include "engine/prompt.h"
#include "io/printable.h"

namespace lowbit {
namespace {

class Tokenize : public Command {
 public:
  Tokenize() : Command("tokenize", "Print the token ids of a text, or of templated messages") {}

  void declare(Options& options) override {
    model_.declare_name(options);
    text_.declare(options);
    options.operand("--messages", "FILE", messages_file_, R"(A JSON array of messages, or {"messages", "tools"})");
    template_.declare(options);
    options.flag("--json", json_, "Print one JSON object");
  }

  void run() override {
    if (text_.given() == messages_file_.has_value()) throw UsageError("give either a text (-p, -f) or --messages FILE");
    if (template_.given() && !messages_file_)
      throw UsageError("--chat-template-file, --think and --tools go with --messages");
    const Prompt prompt = messages_file_ ? of_messages(*messages_file_) : of_text();
    reporter_.release();
    if (json_) {
      print_json({{"ids", prompt.ids}, {"text", prompt.text}});
    } else {
      print_line(fmt::format("{}", fmt::join(prompt.ids, " ")));
    }
  }

 private:
  Prompt of_text() {
    const std::string text = text_.read(TextFlags::EmptyFile::allowed);
    return {text, raw_prompt(Tokenizer(model_.open(Parts::text_only, reporter_)), text).ids};
  }

  Prompt of_messages(const std::string& file) {
    const Json request = read_json_argument(file);
    const Json& messages = request.contains("messages") ? request.at("messages") : request;
    if (!messages.is_array()) fail(R"({} must hold an array of messages, or an object with one as "messages")", file);

    const Checkpoint checkpoint = model_.open(Parts::text_only, reporter_);
    const ModelText text(checkpoint, template_.template_file.read());
    if (text.chat_template() == nullptr) fail("{} has no chat template; tokenize a text with -p or -f", model_.name);

    ChatRequest chat = template_.request(*text.chat_template(), reporter_);
    chat.messages = messages;
    if (request.contains("tools") && !request.at("tools").is_null()) {
      if (!chat.tools.is_null()) fail("{} has tools of its own; leave out --tools", file);
      chat.tools = request.at("tools");
      if (!chat.tools.is_array()) fail(R"({}: "tools" must be an array, in OpenAI's form)", file);
    }
    if (request.is_object()) report_unread_keys(request);
    return ChatModel(text).prompt(chat);
  }

  void report_unread_keys(const Json& request) {
    std::vector<std::string> unread;
    for (const auto& member : request.items()) {
      if (member.key() != "messages" && member.key() != "tools") unread.push_back(printable(member.key()));
    }
    if (unread.empty()) return;
    reporter_.notice(fmt::format(R"(only "messages" and "tools" are read, not: {})", fmt::join(unread, ", ")));
  }

  ModelFlags model_;
  TextFlags text_;
  std::optional<std::string> messages_file_;
  TemplateFlags template_;
  bool json_ = false;
  TerminalReporter reporter_;
};

}  // namespace

std::unique_ptr<Command> tokenize_command() {
  return std::make_unique<Tokenize>();
}

}  // namespace lowbit

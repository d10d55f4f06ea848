#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "chat/conversation.h"
#include "cli/command.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/pacing_flags.h"
#include "cli/flags/picture_file.h"
#include "cli/flags/prompt_flags.h"
#include "cli/flags/speculation_flags.h"
#include "cli/terminal/line_reader.h"
#include "cli/terminal/reply.h"
#include "cli/terminal/terminal.h"
#include "io/text_file.h"
#include "os/signals.h"
#include "os/terminal.h"

namespace lowbit {
namespace {

constexpr std::string_view kQuotes = R"(""")";
constexpr const char* kContinuationPrompt = ". ";
constexpr std::string_view kHelp = R"(/clear   Forget the conversation, and keep the system prompt
/image   Add a PNG or JPEG file to the next message: /image FILE
/help    Show this
/exit    Leave, as Ctrl-D does
Ctrl-C   Stop a reply, or discard what is typed
For several lines: paste them, end each but the last with \, or put them between """ and """.
)";

std::atomic<bool> interrupted = false;

std::optional<std::string> read_quoted(LineReader& reader, std::string text) {
  while (!text.ends_with(kQuotes)) {
    const auto line = reader.read(kContinuationPrompt);
    if (!line && !interrupted) fail("the input ended inside {0}; close the message with {0}", kQuotes);
    if (!line) return std::nullopt;
    text += '\n' + *line;
  }
  text.resize(text.size() - kQuotes.size());
  if (text.starts_with('\n')) text.erase(0, 1);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

/// Nothing at the end of the input, or on Ctrl-C.
std::optional<std::string> read_message(LineReader& reader) {
  std::optional<std::string> message = reader.read("> ");
  const bool was_pasted = message && message->find('\n') != std::string::npos;
  if (!message || was_pasted) return message;
  if (message->starts_with(kQuotes)) return read_quoted(reader, message->substr(kQuotes.size()));
  while (message->ends_with('\\')) {
    message->pop_back();
    const auto line = reader.read(kContinuationPrompt);
    if (!line) return interrupted ? std::nullopt : message;
    *message += '\n' + *line;
  }
  return message;
}

/// A slash and one word. A path, or a sentence that starts with a slash, is a message.
bool is_command(std::string_view message) {
  return message.size() > 1 && message[0] == '/' &&
         std::ranges::all_of(message.substr(1), [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

class ChatLoop {
 public:
  ChatLoop(Conversation& conversation, const GenerationOptions& options, const Context& context, Pacer& pacer)
      : conversation_(conversation), options_(options), context_(context), pacer_(pacer) {}

  void run() {
    if (is_interactive_) {
      os::catch_interrupts(interrupted);
      print_remark("Type a message. /help lists the commands, and Ctrl-D leaves.");
    }
    for (bool goes_on = true; goes_on;) {
      try {
        goes_on = take_turn();
      } catch (const Error& error) {
        // Ask again, since a terminal that has hung up would fail forever.
        if (!os::is_terminal(os::Stream::input)) throw;
        print_error(error.what());
      }
    }
  }

 private:
  /// False when the user leaves.
  bool take_turn() {
    interrupted = false;
    const std::optional<std::string> message = read_message(*reader_);
    if (!message) {
      if (is_interactive_) print_remark("");
      return interrupted;
    }
    const std::string_view trimmed = std::string_view(*message).substr(0, message->find_last_not_of(" \t\n") + 1);
    if (trimmed == "/image" || trimmed.starts_with("/image ")) {
      attach(trimmed.substr(std::min(trimmed.find_first_not_of(' ', trimmed.find(' ')), trimmed.size())));
      return true;
    }
    if (is_command(trimmed)) return obey(trimmed);
    if (!trimmed.empty()) answer(decode_text(*message, "the message"));
    return true;
  }

  bool obey(std::string_view command) {
    if (command == "/exit" || command == "/quit") return false;
    if (command == "/clear") {
      conversation_.clear();
      print_remark("[conversation cleared]");
    } else if (command == "/help") {
      print(kHelp);
    } else {
      fail("there is no command {}; /help lists them", command);
    }
    return true;
  }

  /// A terminal puts quotes around the name of a file that is dropped on it.
  void attach(std::string_view file) {
    if (file.size() >= 2 && (file[0] == '\'' || file[0] == '"') && file.back() == file[0])
      file = file.substr(1, file.size() - 2);
    if (file.empty()) fail("name the picture: /image FILE");
    conversation_.attach(read_picture_argument(std::string(file)));
    print_remark("[the picture goes with the next message]");
  }

  void answer(std::string_view message) {
    GenerationHooks hooks{.on_text = print, .is_cancelled = [] { return interrupted.load(); }};
    hooks.pace = pacer_.begin_reply(hooks.is_cancelled);
    const auto [reply, dropped_turns] = conversation_.say(message, options_, hooks);
    end_streamed_text(reply);
    if (dropped_turns > 0) {
      print_notice(fmt::format("the context filled: dropped the oldest {}",
                               dropped_turns == 1 ? "turn" : fmt::format("{} turns", dropped_turns)));
    }
    report_reply(reply, context_);
  }

  Conversation& conversation_;
  const GenerationOptions& options_;
  const Context& context_;
  Pacer& pacer_;
  const bool is_interactive_ = os::is_terminal(os::Stream::input);
  const std::unique_ptr<LineReader> reader_ = make_line_reader();
};

class Chat : public Command {
 public:
  Chat() : Command("chat", "Hold a conversation") {}

  void declare(Options& options) override {
    template_.declare_system(options);
    template_.declare(options);
    generation_.declare(options);
    speculation_.declare(options);
    pacing_.declare(options);
    model_.declare(options);
    model_.declare_tower(options);
  }

  void run() override {
    speculation_.check();
    pacing_.check();
    TerminalReporter reporter;
    const Checkpoint checkpoint = model_.open_to_run(reporter);
    const auto text = std::make_shared<const ModelText>(checkpoint, template_.template_file.read());
    const ChatTemplate* chat_template = text->chat_template();
    if (chat_template == nullptr) fail("{} has no chat template; use its instruct version, or lowbit run", model_.name);
    const ChatModel chat(*text);
    const ChatRequest opening = template_.request(*chat_template, reporter);
    const GenerationOptions options = generation_.applied_to(text->defaults());
    const auto loaded = speculation_.load_model(model_, checkpoint, text, reporter);
    Engine engine(loaded, speculation_.engine_options(model_));
    model_.announce(engine, reporter);
    ChatRequest shortest = opening;
    shortest.add_message("user", "Hi");
    const PreparedChat prepared = chat.prepare(shortest, options);
    check_prompt_length(prepared.prompt.ids.size(), engine.context());
    for (const std::string& warning : prepared.warnings) reporter.notice(warning);
    Pacer pacer = pacing_.pacer(engine.pool(), reporter);
    reporter.release();

    Sequence sequence(engine.context());
    Conversation conversation(sequence, chat, opening, engine.speculator());
    ChatLoop(conversation, options, engine.context(), pacer).run();
  }

 private:
  ModelFlags model_;
  TemplateFlags template_;
  GenerationFlags generation_;
  SpeculationFlags speculation_;
  PacingFlags pacing_;
};

}  // namespace

std::unique_ptr<Command> chat_command() {
  return std::make_unique<Chat>();
}

}  // namespace lowbit

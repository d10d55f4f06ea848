#include "cli/chat/chat_loop.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/nearest_name.h"
#include "cli/chat/chat_input.h"
#include "cli/chat/chat_settings.h"
#include "cli/flags/picture_file.h"
#include "cli/terminal/reply_printer.h"
#include "cli/terminal/terminal.h"
#include "io/text_file.h"
#include "os/environment.h"
#include "os/file_stamp.h"
#include "os/signals.h"
#include "os/terminal.h"

namespace lowbit {
namespace {

std::atomic<bool> interrupted = false;

std::string file_named_after(std::string_view command, const std::string& text) {
  const std::string name = unquoted(text);
  if (name.empty()) fail("name the file: {} FILE", command);
  return name.starts_with("~/") ? (os::home_folder() / name.substr(2)).string() : name;
}

std::string count_of_turns(size_t count) {
  return fmt::format("{} turn{}", count, count == 1 ? "" : "s");
}

class ChatLoop {
 public:
  ChatLoop(Conversation& conversation, ChatSettings& settings, const Context& context, Pacer& pacer)
      : conversation_(conversation), settings_(settings), context_(context), pacer_(pacer) {}

  void run() {
    if (is_interactive_) {
      os::catch_interrupts(interrupted);
      remark("Type a message. /help lists the commands, and Ctrl-D leaves.");
    }
    while (!has_left_) {
      try {
        take_turn();
      } catch (const Error& error) {
        // Ask again, since a terminal that has hung up would fail forever.
        if (!os::is_terminal(os::Stream::input)) throw;
        print_error(error.what());
      }
    }
  }

 private:
  struct SlashCommand {
    std::string_view name;
    std::string_view argument;  ///< Empty if it takes none.
    std::string_view help;      ///< Empty for another name of a command.
    void (ChatLoop::*obey)(const std::string& text);
  };

  static std::span<const SlashCommand> commands() {
    static constexpr SlashCommand kCommands[] = {
        {"/system", "[TEXT]", "Set the system prompt, or show it; \"\" removes it", &ChatLoop::system},
        {"/set", "[NAME VALUE]", "Change a setting, as in /set temp 0.2, or show them all", &ChatLoop::set},
        {"/retry", "", "Write the last reply again", &ChatLoop::retry},
        {"/image", "FILE", "Add a PNG or JPEG picture to the next message", &ChatLoop::image},
        {"/save", "FILE", "Save the conversation as JSON", &ChatLoop::save},
        {"/load", "FILE", "Go on from a saved conversation, in place of this one", &ChatLoop::load},
        {"/clear", "", "Forget the conversation, and keep the system prompt", &ChatLoop::clear},
        {"/help", "", "Show this", &ChatLoop::help},
        {"/exit", "", "Leave, as Ctrl-D does", &ChatLoop::leave},
        {"/?", "", "", &ChatLoop::help},
        {"/quit", "", "", &ChatLoop::leave},
        {"/bye", "", "", &ChatLoop::leave}};
    return kCommands;
  }

  static void remark(std::string_view line) {
    if (!is_quiet()) print_remark(line);
  }

  void take_turn() {
    interrupted = false;
    const std::optional<ChatInput> input = read_chat_input(*reader_, interrupted);
    if (!input) {
      if (is_interactive_) print_remark("");
      has_left_ = !interrupted;
    } else if (!input->command.empty()) {
      obey(*input);
    } else if (input->text.find_first_not_of(" \t\n") != std::string::npos) {
      retries_ = 0;
      stream([&](const auto& make_hooks) { return conversation_.say(input->text, settings_.options(), make_hooks); });
    }
  }

  void obey(const ChatInput& input) {
    const auto command = std::ranges::find(commands(), input.command, &SlashCommand::name);
    if (command == commands().end()) {
      fail(R"(there is no command {}{}; /help lists them. To send it as a message, put it between """ and """)",
           input.command, did_you_mean(input.command, commands(), &SlashCommand::name));
    }
    if (command->argument.empty() && !input.text.empty()) fail("{} takes nothing after it", input.command);
    (this->*command->obey)(input.text);
  }

  void stream(const std::function<Conversation::Exchange(const Conversation::MakeHooks&)>& exchange) {
    std::optional<ReplyPrinter> printer;
    const auto [reply, dropped_turns] = exchange([&](const PreparedChat& chat) {
      GenerationHooks hooks{.on_text = std::bind_front(&ReplyPrinter::take, &printer.emplace(chat, true)),
                            .is_cancelled = [] { return interrupted.load(); }};
      hooks.pace = pacer_.begin_reply(hooks.is_cancelled);
      return hooks;
    });
    if (printer) printer->finish();
    if (dropped_turns > 0) {
      print_notice(fmt::format("the context filled: dropped the oldest {}",
                               dropped_turns == 1 ? "turn" : count_of_turns(dropped_turns)));
    }
    report_reply(reply, context_);
  }

  void system(const std::string& text) {
    if (text.empty()) return print_line(conversation_.transcript().system.value_or("(the model's own, if it has one)"));
    const std::string prompt = unquoted(text);
    conversation_.set_system(prompt.empty() ? std::nullopt : std::optional(prompt));
    remark(prompt.empty() ? "[system prompt removed]" : "[system prompt set]");
  }

  void set(const std::string& text) {
    if (text.empty()) return settings_.print_all();
    settings_.set(text);
    remark(fmt::format("[set {}]", text));
  }

  void retry(const std::string& /*text*/) {
    GenerationOptions options = settings_.options();
    if (options.sampling.seed) *options.sampling.seed += ++retries_;
    stream([&](const auto& make_hooks) { return conversation_.retry(options, make_hooks); });
    if (options.sampling.temperature == 0) print_notice("at temperature 0 a reply never varies; try /set temp 0.8");
  }

  void image(const std::string& text) {
    conversation_.attach(read_picture_argument(file_named_after("/image", text)));
    remark("[the picture goes with the next message]");
  }

  void save(const std::string& text) {
    const std::string file = file_named_after("/save", text);
    const std::optional<os::FileStamp> existing = os::FileStamp::of(file);
    if (existing && std::ranges::count(own_files_, *existing) == 0)
      fail("{} exists, and is not an unchanged save of this conversation; choose another name", file);
    AtomicFile output(file);
    output.write(saved_form().dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
    output.commit();
    own_files_.push_back(os::FileStamp::of(file));
    remark(fmt::format("[saved {} in {}]", count_of_turns(conversation_.transcript().turns.size()), file));
  }

  void load(const std::string& text) {
    const std::string file = file_named_after("/load", text);
    const std::optional<os::FileStamp> stamp = os::FileStamp::of(file);
    const Json json = parse_json(read_text_file(file), file);
    conversation_.replace_transcript(Transcript::from_json(json, file));
    own_files_.clear();
    if (json == saved_form()) own_files_.push_back(stamp);
    remark(fmt::format("[loaded {}]", count_of_turns(conversation_.transcript().turns.size())));
  }

  Json saved_form() const { return {{"messages", conversation_.transcript().messages()}}; }

  void clear(const std::string& /*text*/) {
    conversation_.replace_transcript({conversation_.transcript().system});
    own_files_.clear();
    remark("[conversation cleared]");
  }

  void help(const std::string& /*text*/) {  // NOLINT(readability-convert-member-functions-to-static)
    std::vector<std::vector<std::string>> table;
    for (const SlashCommand& command : commands()) {
      if (!command.help.empty())
        table.push_back({fmt::format("{} {}", command.name, command.argument), std::string(command.help)});
    }
    table.push_back({"Ctrl-C", "Stop a reply, or discard what is typed"});
    print_table(table);
    print_line(R"(For several lines, paste them, end a line with \, or put them between """.)");
  }

  void leave(const std::string& /*text*/) { has_left_ = true; }

  Conversation& conversation_;
  ChatSettings& settings_;
  const Context& context_;
  Pacer& pacer_;
  const bool is_interactive_ = os::is_terminal(os::Stream::input);
  const std::unique_ptr<LineReader> reader_ = make_line_reader();
  bool has_left_ = false;
  uint64_t retries_ = 0;  ///< How often the last message was retried. It is added to a fixed seed.
  /// The files that /save may replace: those that held this conversation and nothing else, and have not changed since.
  std::vector<std::optional<os::FileStamp>> own_files_;
};

}  // namespace

void hold_chat(ReplyFlags flags, std::span<const std::string> pictures) {
  ModelFlags& model = flags.model;
  TerminalReporter reporter;
  const Checkpoint checkpoint = model.open_to_run(reporter);
  model.require_text_generator(checkpoint);
  const auto text = std::make_shared<const ModelText>(checkpoint, flags.chat_template.template_file.read());
  const ChatTemplate* chat_template = text->chat_template();
  if (chat_template == nullptr) {
    fail("{0} has no chat template; use its instruct version, or have it continue a text with lowbit run {0} -p TEXT",
         model.name);
  }
  const ChatModel chat(*text);
  const ChatRequest opening = flags.chat_template.request(*chat_template, reporter);
  const GenerationOptions options = flags.generation.applied_to(text->defaults());
  const auto loaded = flags.speculation.load_model(model, checkpoint, text, reporter);
  Engine engine(loaded, flags.speculation.engine_options(model));
  model.announce(engine, reporter);
  ChatRequest shortest = opening;
  shortest.add_message("user", "Hi");
  const PreparedChat prepared = chat.prepare(shortest, options);
  check_prompt_length(prepared.prompt.ids.size(), engine.context());
  for (const std::string& warning : prepared.warnings) reporter.notice(warning);
  Pacer pacer = flags.pacing.pacer(engine.pool(), reporter);

  Sequence sequence(engine.context());
  Conversation conversation(sequence, chat, opening, engine.speculator());
  for (const std::string& picture : pictures) conversation.attach(picture);
  reporter.tell_lossy_defaults_once(checkpoint.path());
  reporter.release();
  ChatSettings settings(flags.generation, chat, conversation);
  ChatLoop(conversation, settings, engine.context(), pacer).run();
}

}  // namespace lowbit

#include <nlohmann/json.hpp>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/pacing_flags.h"
#include "cli/flags/prompt_flags.h"
#include "cli/flags/speculation_flags.h"
#include "cli/terminal/reply.h"
#include "cli/terminal/terminal.h"
#include "engine/prompt.h"

namespace lowbit {
namespace {

bool standard_input_may_hold_text() {
  struct stat status = {};
  return fstat(STDIN_FILENO, &status) == 0 && (S_ISFIFO(status.st_mode) || status.st_size > 0);
}

class Run : public Command {
 public:
  Run() : Command("run", "Generate one reply") {}

  void declare(Options& options) override {
    text_.declare(options);
    options.flag("--raw", raw_, "Skip the chat template, and parse special tokens in the prompt");
    template_.declare_system(options);
    template_.declare(options);
    options.flag("--show-prompt", show_prompt_, "Print exactly what the model is fed, and generate nothing");
    options.flag("--json", json_, "Print one JSON object");
    generation_.declare(options);
    speculation_.declare(options);
    pacing_.declare(options);
    model_.declare(options);
  }

  void run() override {
    speculation_.check();
    pacing_.check();
    if (raw_ && template_.given()) throw UsageError("--system, --think and --tools need the template that --raw skips");
    const std::string text = read_text();
    if (text_.prompt && !text_.file && standard_input_may_hold_text()) {
      reporter_.notice("standard input is not read beside -p; add -f - to append it to the prompt");
    }
    const Checkpoint checkpoint =
        show_prompt_ ? model_.open(Parts::text_only, reporter_) : model_.open_to_run(reporter_);
    const auto model_text = std::make_shared<const ModelText>(checkpoint);
    const Prompt prompt = make_prompt(*model_text, text);
    if (show_prompt_) {
      show(prompt);
    } else {
      answer(checkpoint, model_text, prompt);
    }
  }

 private:
  /// With -p, standard input is not read: it may belong to the loop of a calling script.
  std::string read_text() const {
    if (text_.given()) return text_.read(TextFlags::EmptyFile::refused);
    std::string piped = isatty(STDIN_FILENO) == 0 ? read_text_argument("-") : "";
    if (piped.empty()) throw UsageError("give a prompt with -p TEXT, with -f FILE or through a pipe");
    return piped;
  }

  Prompt make_prompt(const ModelText& model_text, std::string_view text) {
    const Tokenizer& tokenizer = model_text.tokenizer();
    if (raw_) return raw_prompt(tokenizer, text);
    if (const ChatTemplate* chat_template = model_text.chat_template()) {
      return chat_prompt(*chat_template, template_.load(*chat_template, reporter_), template_.system(), {}, text);
    }
    if (template_.given()) fail("{} has no chat template; leave out --system, --think and --tools", model_.name);
    reporter_.notice("the model has no chat template, so it continues the prompt as with --raw");
    raw_ = true;
    return raw_prompt(tokenizer, text);
  }

  void show(const Prompt& prompt) {
    reporter_.release();
    if (json_) {
      print_json({{"text", ""}, {"ids", Json::array()}, {"prompt_ids", prompt.ids}, {"prompt", prompt.text}});
      return;
    }
    print(prompt.text);
    if (isatty(STDOUT_FILENO) != 0 && !prompt.text.ends_with('\n')) print_line();
  }

  void answer(const Checkpoint& checkpoint, const std::shared_ptr<const ModelText>& text, const Prompt& prompt) {
    GenerationOptions options = generation_.applied_to(text->defaults());
    options.continues_text = raw_;
    const auto loaded = model_.load_model(checkpoint, text, reporter_);
    Engine engine(loaded, speculation_.engine_options(model_));
    model_.announce(engine, reporter_);
    check_prompt_length(prompt.ids.size(), engine.context());
    engine.context().require_room_for(1, prompt.ids.size());
    Pacer pacer = pacing_.pacer(engine.pool(), reporter_);
    reporter_.release();

    Sequence sequence(engine.context());
    GenerationHooks hooks;
    if (!json_) hooks.on_text = print;
    hooks.pace = pacer.begin_reply(hooks.is_cancelled);
    const Reply reply = generate(sequence, text->tokenizer(), prompt.ids, options, hooks, engine.speculator());
    if (json_) {
      print_json({{"text", reply.text},
                  {"ids", reply.ids},
                  {"prompt_ids", prompt.ids},
                  {"finish", finish_name(reply.finish)},
                  {"seed", reply.seed},
                  {"prefill_tps", reply.prefill.tokens_per_second()},
                  {"decode_tps", reply.decode.tokens_per_second()},
                  {"drafted", reply.drafts.drafted},
                  {"accepted", reply.drafts.accepted}});
    } else {
      end_streamed_text(reply);
    }
    report_reply(reply, engine.context());
  }

  ModelFlags model_;
  TextFlags text_;
  TemplateFlags template_;
  GenerationFlags generation_;
  SpeculationFlags speculation_;
  PacingFlags pacing_;
  bool raw_ = false;
  bool show_prompt_ = false;
  bool json_ = false;
  TerminalReporter reporter_;
};

}  // namespace

std::unique_ptr<Command> run_command() {
  return std::make_unique<Run>();
}

}  // namespace lowbit

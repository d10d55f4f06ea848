#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "chat/chat_model.h"
#include "chat/pictures.h"
#include "cli/chat/chat_loop.h"
#include "cli/command.h"
#include "cli/flags/picture_file.h"
#include "cli/terminal/reply_printer.h"
#include "cli/terminal/terminal.h"
#include "engine/prompt.h"
#include "os/terminal.h"

namespace lowbit {
namespace {

bool standard_input_may_hold_text() {
  const os::InputKind kind = os::input_kind();
  return kind == os::InputKind::pipe || kind == os::InputKind::file;
}

class Run : public Command {
 public:
  Run() : Command("run", "Answer a question, or start a chat if none is given") {}

  void declare(Options& options) override {
    flags_.model.declare_name(options);
    options.add({.names = "QUESTION",
                 .placeholder = "TEXT",
                 .help = "What to ask. Any piped or redirected input follows it",
                 .take = [this](const std::string& word) { words_.push_back(word); },
                 .takes_several = true});
    text_.declare(options);
    options.add({"--image", "FILE", "A PNG or JPEG picture to show before the prompt; may be repeated",
                 [this](const std::string& file) { picture_files_.push_back(file); }});
    options.flag("--raw", raw_, "Skip the chat template, and parse special tokens in the prompt");
    options.operand("--schema,-j,--json-schema,-jf,--json-schema-file", "JSON|FILE", schema_,
                    "Make the reply a value of this JSON Schema");
    declare_unlisted_properties(options, admits_unlisted_);
    options.flag("--show-prompt", show_prompt_, "Print exactly what the model is fed, and generate nothing");
    options.flag("--json", json_, "Print one JSON object");
    flags_.declare(options);
  }

  std::vector<std::string> common_flags() const override {
    return {"-f", "--image", "--system", "--think", "--schema", "--temp", "-n", "-c", "--weights", "--quiet"};
  }

  void run() override {
    flags_.check();
    if (!words_.empty()) question_ = checked_question();
    if (raw_ && flags_.chat_template.given())
      throw UsageError("--system, --think, --tools and --chat-template-file need the template that --raw skips");
    if (raw_ && !picture_files_.empty()) throw UsageError("--image needs the template that --raw skips");
    const bool chats = wants_chat();
    const std::string text = chats ? "" : read_text();
    for (const std::string& file : picture_files_) pictures_.push_back(read_picture_argument(file));
    if (chats) return hold_chat(flags_, pictures_);
    const std::optional<ReplySchema> schema = read_schema();
    if (text_.prompt && !text_.file && standard_input_may_hold_text()) {
      reporter_.notice("standard input is not read beside -p; add -f - to append it to the prompt");
    }
    const Checkpoint checkpoint =
        show_prompt_ ? flags_.model.open(Parts::text_only, reporter_) : flags_.model.open_to_run(reporter_);
    if (!show_prompt_) flags_.model.require_text_generator(checkpoint);
    const auto model_text = std::make_shared<const ModelText>(checkpoint, flags_.chat_template.template_file.read());
    const PreparedChat chat = prepare(*model_text, text, schema);
    for (const std::string& warning : chat.warnings) reporter_.notice(warning);
    if (show_prompt_) {
      show(chat.prompt);
    } else {
      answer(checkpoint, model_text, chat);
    }
  }

 private:
  /// Refuses a word that was more likely meant as the value of a flag.
  std::string checked_question() const {
    std::string question = fmt::format("{}", fmt::join(words_, " "));
    if (text_.prompt) throw UsageError(fmt::format("give either -p or the question \"{}\", not both", question));
    const bool takes_files = text_.file || !picture_files_.empty();
    for (const std::string& word : words_) {
      std::error_code error;
      if ((takes_files || word.find_first_of("./") != std::string::npos) &&
          std::filesystem::is_regular_file(word, error))
        throw UsageError(fmt::format(
            "{} is a file, not a question; put -f before one text file, or --image before each picture", word));
      if (!flags_.model.load.adapters.empty() && !word.empty() &&
          word.find_first_not_of("-.0123456789") == std::string::npos)
        throw UsageError(fmt::format("give an adapter's scale as in --lora PATH:{}, and a question in quotes", word));
    }
    return question;
  }

  bool wants_chat() const {
    const bool wants_one_reply = question_ || text_.given() || raw_ || schema_ || show_prompt_ || json_;
    return !wants_one_reply && os::is_terminal(os::Stream::input);
  }

  /// With -p or -f, standard input is not read: it may belong to the loop of a calling script.
  std::string read_text() const {
    if (text_.given())
      return TextFlags{question_ ? question_ : text_.prompt, text_.file}.read(TextFlags::EmptyFile::refused);
    const std::string question = TextFlags{question_, {}}.read(TextFlags::EmptyFile::refused);
    const std::string piped = !os::is_terminal(os::Stream::input) ? read_text_argument("-") : "";
    if (question.empty() && piped.empty())
      throw UsageError("give a prompt: a question after the MODEL, -p TEXT, -f FILE, or input through a pipe");
    return question + (question.empty() || piped.empty() ? "" : "\n\n") + piped;
  }

  /// A schema is an object, and no file's name is likely to start with a brace.
  std::optional<ReplySchema> read_schema() const {
    if (!schema_) return std::nullopt;
    const size_t start = schema_->find_first_not_of(kWhitespace);
    const bool is_inline = start != std::string::npos && (*schema_)[start] == '{';
    return ReplySchema{is_inline ? parse_json(*schema_, "--schema") : read_json_argument(*schema_), false, "--schema"};
  }

  PreparedChat prepare(const ModelText& model_text, std::string_view text, const std::optional<ReplySchema>& schema) {
    // A prompt can be shown even if the model's defaults for generating are broken.
    GenerationOptions options =
        show_prompt_ ? GenerationOptions() : flags_.generation.applied_to(model_text.defaults());
    if (!raw_ && model_text.chat_template() != nullptr) {
      ChatRequest request = flags_.chat_template.request(*model_text.chat_template(), reporter_);
      request.add_content("user", content_with_pictures(pictures_, text));
      request.schema = schema;
      request.admits_unlisted = admits_unlisted_;
      return ChatModel(model_text).prepare(request, std::move(options));
    }
    if (!pictures_.empty()) fail("{} has no chat template, which --image needs", flags_.model.name);
    if (flags_.chat_template.given())
      fail("{} has no chat template; leave out --system, --think and --tools", flags_.model.name);
    if (!raw_) reporter_.notice("the model has no chat template, so it continues the prompt as with --raw");
    return prepare_raw(model_text, raw_prompt(model_text.tokenizer(), text), std::move(options), schema,
                       admits_unlisted_);
  }

  void show(const Prompt& prompt) {
    reporter_.release();
    if (json_) {
      print_json({{"text", ""}, {"ids", Json::array()}, {"prompt_ids", prompt.ids}, {"prompt", prompt.text}});
      return;
    }
    print(prompt.text);
    if (os::is_terminal(os::Stream::output) && !prompt.text.ends_with('\n')) print_line();
  }

  void answer(const Checkpoint& checkpoint, const std::shared_ptr<const ModelText>& text, const PreparedChat& chat) {
    const Prompt& prompt = chat.prompt;
    const auto loaded = flags_.speculation.load_model(flags_.model, checkpoint, text, reporter_);
    Engine engine(loaded, flags_.speculation.engine_options(flags_.model));
    flags_.model.announce(engine, reporter_);
    check_prompt_length(prompt.ids.size(), engine.context());
    engine.context().require_room_for(1, prompt.ids.size());
    Pacer pacer = flags_.pacing.pacer(engine.pool(), reporter_);
    reporter_.tell_lossy_defaults_once(checkpoint.path());
    reporter_.release();

    Sequence sequence(engine.context());
    GenerationHooks hooks;
    ReplyPrinter printer(chat, !raw_ && !schema_ && text->can_chat());
    if (!json_) hooks.on_text = std::bind_front(&ReplyPrinter::take, &printer);
    hooks.pace = pacer.begin_reply(hooks.is_cancelled);
    const Reply reply = generate(sequence, text->tokenizer(), prompt.ids, chat.options, hooks, engine.speculator());
    if (json_) {
      const ChatReply parts = chat.parse(reply.text);
      print_json({{"text", reply.text},
                  {"content", parts.content},
                  {"reasoning", parts.reasoning},
                  {"tool_calls", parts.message().value("tool_calls", Json::array())},
                  {"ids", reply.ids},
                  {"prompt_ids", prompt.ids},
                  {"finish", finish_name(reply.finish)},
                  {"seed", reply.seed},
                  {"prefill_tps", reply.prefill.tokens_per_second()},
                  {"decode_tps", reply.decode.tokens_per_second()},
                  {"drafted", reply.drafts.drafted},
                  {"accepted", reply.drafts.accepted}});
    } else {
      printer.finish();
    }
    report_reply(reply, engine.context());
  }

  ReplyFlags flags_;
  TextFlags text_;
  std::vector<std::string> words_;
  std::optional<std::string> question_;  ///< The words, joined.
  std::optional<std::string> schema_;
  std::vector<std::string> picture_files_;
  std::vector<std::string> pictures_;  ///< Their data URLs.
  bool admits_unlisted_ = false;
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

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/help_text.h"
#include "cli/terminal/terminal.h"
#include "io/short_names.h"

namespace lowbit {
namespace {

constexpr std::string_view kWaysToNameAModel = R"(A MODEL is any of these:
  model.gguf, model.lowbit   A GGUF file, or one that lowbit has packed
  FOLDER                     A Hugging Face folder, with config.json and safetensors
  owner/name[:Q4_K_M]        A repository on the Hugging Face hub, which is downloaded on first use
  A name from lowbit list    A model that lowbit, Ollama or LM Studio has downloaded
  A short name               One of those below. Without its tag, it means the first of its family

)";

Json outline_as_json(Command& command) {
  const Options options = command.all_options();
  Json list = Json::array();
  for (const Options::Option& option : options.all()) {
    list.push_back({{"positional", option.positional_name()},
                    {"flags", option.flags()},
                    {"value", option.placeholder},
                    {"help", option.help},
                    {"group", option.group}});
  }
  return {{"name", command.name},
          {"summary", command.summary},
          {"usage", usage_of(command, options)},
          {"options", std::move(list)}};
}

class Help : public Command {
 public:
  Help() : Command("help", "Explain all the flags of a command") {}

  void declare(Options& options) override {
    options.operand("TOPIC", "COMMAND|models", topic_, "A command, or models for the ways to name one");
    options.flag("--json", json_, "Print one JSON object");
  }

  void run() override {
    if (topic_ == "models") return show_models();
    if (!json_) return print(topic_ ? full_help(command_named(*topic_, all_commands)) : program_help(all_commands));
    if (topic_) return print_json(outline_as_json(command_named(*topic_, all_commands)));
    Json commands = Json::array();
    for (const auto& command : all_commands) commands.push_back(outline_as_json(*command));
    print_json({{"commands", std::move(commands)}});
  }

 private:
  void show_models() const {
    Json names = Json::object();
    std::vector<std::vector<std::string>> table;
    for (const ShortName& row : short_names()) {
      names[std::string(row.name)] = row.on_hub;
      table.push_back({"", std::string(row.name), std::string(row.on_hub)});
    }
    if (json_) return print_json({{"short_names", std::move(names)}});
    print(kWaysToNameAModel);
    print_table(table);
  }

  std::optional<std::string> topic_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> help_command() {
  return std::make_unique<Help>();
}

}  // namespace lowbit

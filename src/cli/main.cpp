#include <exception>
#include <new>
#include <string>
#include <vector>

#include "base/option_names.h"
#include "base/partial_output.h"
#include "cli/command.h"
#include "cli/model_too_large.h"
#include "cli/running_models.h"
#include "cli/terminal/terminal.h"
#include "os/process.h"
#include "os/signals.h"

namespace lowbit {
namespace {

constexpr int kBadInput = 1;
constexpr int kBadUsage = 2;

/// In the order of the help: those for every day come first.
std::vector<std::unique_ptr<Command>> make_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  const auto add = [&](auto... makers) { (commands.push_back(makers()), ...); };
  add(run_command, chat_command);
#ifdef LOWBIT_SERVER
  add(serve_command);
#endif
  add(pull_command, list_command);
#ifdef LOWBIT_HUB
  add(rm_command);
#endif
  add(ps_command, embed_command, rerank_command, quantize_command, pack_command, unpack_command, cache_command);
  add(inspect_command, tokenize_command, bench_command, eval_command, compare_command, cast_command);
  add(selftest_command, completion_command, help_command);
  return commands;
}

int run_program(const std::vector<std::string>& arguments) {
  try {
    spell_options_as_flags();
    os::clean_up_on_termination(discard_partials_for_exit);
    const std::vector<std::unique_ptr<Command>> commands = make_commands();
    if (Command* command = parse_command_line(arguments, commands)) {
      describe_this_process(command->name);
      command->run();
    }
    return 0;
  } catch (const OutputClosed&) {
    return 0;
  } catch (const UsageError& error) {
    print_error(error.what());
    return kBadUsage;
  } catch (const ModelTooLarge& error) {
    print_error(error.message_for(arguments));
  } catch (const std::bad_alloc&) {
    print_error("out of memory; use a smaller model, fewer bits (--weights, --kv) or a shorter context");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kBadInput;
}

}  // namespace
}  // namespace lowbit

int main(int argc, char** argv) {
  return lowbit::run_program(lowbit::os::start_program(argc, argv));
}

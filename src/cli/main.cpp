#include <exception>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "base/option_names.h"
#include "base/partial_output.h"
#include "cli/command.h"
#include "cli/terminal/terminal.h"
#include "os/process.h"
#include "os/signals.h"

namespace lowbit {
namespace {

constexpr int kBadInput = 1;
constexpr int kBadUsage = 2;

int run_program(std::vector<std::string> arguments) {
  try {
    spell_options_as_flags();
    os::clean_up_on_termination(discard_partials_for_exit);
    const std::unique_ptr<Command> commands[] = {
        run_command(),    chat_command(),
#if defined(LOWBIT_SERVER)
        serve_command(),
#endif
        embed_command(),  rerank_command(),   tokenize_command(), inspect_command(),  bench_command(),
        eval_command(),   cast_command(),     compare_command(),  pull_command(),     pack_command(),
        unpack_command(), quantize_command(), cache_command(),    selftest_command(), completion_command()};
    if (Command* command = parse_command_line(std::move(arguments), commands)) command->run();
    return 0;
  } catch (const OutputClosed&) {
    return 0;
  } catch (const UsageError& error) {
    print_error(error.what());
    return kBadUsage;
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

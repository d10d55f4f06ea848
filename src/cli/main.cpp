#include <csignal>
#include <exception>
#include <new>

#include "base/option_names.h"
#include "cli/command.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/termination.h"

namespace lowbit {
namespace {

constexpr int kBadInput = 1;
constexpr int kBadUsage = 2;

int run_program(std::span<char*> arguments) {
  try {
    spell_options_as_flags();
    discard_partials_on_termination();
    const std::unique_ptr<Command> commands[] = {
        run_command(),    chat_command(),
#if defined(LOWBIT_SERVER)
        serve_command(),
#endif
        embed_command(),  rerank_command(),   tokenize_command(), inspect_command(),  bench_command(),
        eval_command(),   cast_command(),     compare_command(),  pull_command(),     pack_command(),
        unpack_command(), quantize_command(), cache_command(),    selftest_command(), completion_command()};
    if (Command* command = parse_command_line({arguments.begin(), arguments.end()}, commands)) command->run();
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
  // A closed pipe, or a limit on the size of files, then fails the write, and unwinding removes any half-written file.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return lowbit::run_program(std::span(argv, argc).subspan(1));
}

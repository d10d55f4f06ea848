#include "cli/habits.h"

#include <algorithm>

#include "base/split_list.h"

namespace lowbit {
namespace {

struct Habit {
  std::string_view words;
  std::string_view advice;
};

constexpr Habit kHabits[] = {
    {"ls", "use lowbit list"},
    {"show", "use lowbit inspect"},
    {"remove,delete", "use lowbit rm"},
    {"download", "use lowbit pull"},
    {"perplexity", "use lowbit eval"},
    {"stop", "there is no background service, so end the process that lowbit ps shows"},
    {"create", "give flags such as --system and --temp to lowbit run, in place of a Modelfile"},
    {"-ngl,--gpu-layers,--n-gpu-layers", "lowbit runs only on the CPU, so leave it out"},
    {"-fa,--flash-attn,--jinja,--mlock,--no-mmap,-cnv,--conversation,-i,--interactive", "lowbit does not need it"},
    {"-no-cnv,--no-conversation", "use --raw -p TEXT"},
    {"--format", R"(for JSON, use --schema '{"type": "object"}')"},
    {"--grammar,--grammar-file", "constrain the reply with a JSON Schema, by --schema"},
    {"--verbose", "the speed is printed by default"},
    {"num-ctx", "the context grows as it fills, and -c limits it at the start"},
};

}  // namespace

std::string_view advice_for_habit(std::string_view word) {
  for (const Habit& habit : kHabits) {
    if (std::ranges::count(split_list(habit.words), word) != 0) return habit.advice;
  }
  return {};
}

}  // namespace lowbit

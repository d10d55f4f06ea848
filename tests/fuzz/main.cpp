// libFuzzer's entry points. Run it as `fuzzer --target=NAME [libFuzzer's options] FOLDER or FILES`.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>

#include "base/float_mode.h"
#include "base/names.h"
#include "fuzz/harness.h"
#include "fuzz/json_mutator.h"
#include "fuzz/targets.h"

namespace lowbit::fuzz {
namespace {

struct Parser {
  std::string_view name;
  void (*run)(std::string_view input);
};

constexpr Parser kParsers[] = {{"gguf", gguf},
                               {"safetensors", safetensors},
                               {"embedder", embedder},
                               {"adapter", adapter},
                               {"importance", importance},
                               {"packed", packed},
                               {"state", state},
                               {"npy", npy},
                               {"picture", picture},
                               {"tokenizer", tokenizer},
                               {"sentencepiece", sentencepiece},
                               {"jinja", jinja},
                               {"schema", schema},
                               {"reply", reply},
                               {"history", history},
                               {"option", option},
                               {"hub", hub_answers},
                               {"rotation", rotation},
                               {"stored_chat", stored_chat},
                               {"request", request},
                               {"terminal", terminal},
                               {"journal", journal},
                               {"cache_files", cache_files}};

const Parser* chosen = nullptr;
std::string_view dictionary;

std::string_view value_of(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return argument.substr(prefix.size());
  }
  return {};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter, misc-use-internal-linkage)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

extern "C" int LLVMFuzzerInitialize(int* count, char*** values) {
  const std::span arguments(*values, static_cast<size_t>(*count));
  chosen = std::ranges::find(kParsers, value_of(arguments, "--target="), &Parser::name);
  require(chosen != std::end(kParsers), "give --target= one of " + list_names(kParsers, &Parser::name));
  dictionary = value_of(arguments, "-dict=");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const StandardFloatMode mode;
  refusable([&] { chosen->run({reinterpret_cast<const char*>(data), size}); });
  return 0;
}

/// Changing bytes at random mostly breaks JSON, so every other mutation keeps it whole.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  static JsonMutator mutator(dictionary, LLVMFuzzerMutate);
  if (seed % 2 == 0) {
    const std::string mutant = mutator.mutate({reinterpret_cast<const char*>(data), size}, seed);
    if (!mutant.empty() && mutant.size() <= room) return std::ranges::copy(mutant, data).out - data;
  }
  return LLVMFuzzerMutate(data, size, room);
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter, misc-use-internal-linkage)

}  // namespace lowbit::fuzz

#include <memory>
#include <optional>
#include <span>
#include <string>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/flags/embedding_flags.h"
#include "cli/flags/file_names.h"
#include "io/npy.h"

namespace lowbit {
namespace {

class Embed : public Command {
 public:
  Embed() : Command("embed", "Turn texts into vectors, with an embedding model") {}

  void declare(Options& options) override {
    flags_.declare(options, "text");
    options.operand("-o,--output", "FILE", output_, "Write the vectors to an .npy file, a row for each text");
    options.count("--dimensions", flags_.settings.dimensions, {1, kMostTokens},
                  "Keep only the first N numbers of each vector, before normalizing it");
  }

  std::vector<std::string> common_flags() const override {
    return {"-p", "-f", "-o", "--prompt-name", "--truncate", "--dimensions", "--weights", "--json"};
  }

  void run() override {
    if (output_) check_output_name("-o", *output_, ".npy", {flags_.file.value_or("")});
    const EmbeddingInputs& inputs = flags_.load(EmbeddingInputs::Task::embed);
    const size_t dimensions = inputs.dimensions();
    std::optional<NpyWriter> file;
    if (output_) file.emplace(*output_, dimensions);
    size_t count = 0;
    flags_.compute(std::bind_front(&EmbeddingInputs::of_text, &inputs),
                   [&](auto texts, std::span<const float> vectors) {
                     if (file) file->append(vectors);
                     for (size_t row = 0; row < texts.size() && !file; ++row)
                       print_vector(vectors.subspan(row * dimensions, dimensions), count + row == 0);
                     count += texts.size();
                   });
    if (file) file->commit();
    if (flags_.json && file) print_json({{"path", *output_}, {"texts", count}, {"dimensions", dimensions}});
    if (flags_.json && !file) print_line("]}");
  }

 private:
  /// Each number has the fewest digits that give the same float.
  void print_vector(std::span<const float> vector, bool is_first) const {
    if (!flags_.json) return print_line(fmt::format("{}", fmt::join(vector, " ")));
    print(fmt::format("{}[{}]", is_first ? R"({"embeddings":[)" : ",", fmt::join(vector, ",")));
  }

  EmbeddingFlags flags_;
  std::optional<std::string> output_;
};

}  // namespace

std::unique_ptr<Command> embed_command() {
  return std::make_unique<Embed>();
}

}  // namespace lowbit

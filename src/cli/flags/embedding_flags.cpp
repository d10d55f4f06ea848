#include "cli/flags/embedding_flags.h"

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <memory>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include "base/error.h"
#include "cli/flags/file_names.h"
#include "engine/embedding/embedding_job.h"
#include "io/text_file.h"

namespace lowbit {

void EmbeddingFlags::declare(Options& options, std::string_view noun) {
  options.add({"-p,--prompt", "TEXT", fmt::format("A {}; may be repeated", noun),
               [this](const std::string& text) { texts_.push_back(text); }});
  options.operand("-f,--file", "FILE", file, "A file with a text on each line; - is standard input");
  options.text("--prompt-name", "NAME", settings.prompt_name,
               "Put one of the model's own prompts in front, such as query");
  options.flag("--truncate", settings.truncates, "Cut an input that is too long, which is otherwise an error");
  options.flag("--json", json, "Print one JSON object");
  model_.declare(options);
}

const EmbeddingInputs& EmbeddingFlags::load(EmbeddingInputs::Task task) {
  if (texts_.empty() && !file) throw UsageError("give texts with -p, or a file of them with -f");
  for (const std::string& text : texts_) decode_text(text, "a text of -p");
  if (file && *file != "-") {
    stream_.open(std::filesystem::path(*file), std::ios::binary);
    if (!stream_) fail("cannot open {}: {}", *file, std::generic_category().message(errno));
  }
  model_.context.takes_embedders = true;
  const Checkpoint checkpoint = model_.open_to_run(reporter_);
  engine_.emplace(model_.load_model(checkpoint, std::make_shared<const ModelText>(checkpoint), reporter_),
                  model_.engine_options());
  inputs_.emplace(engine_->loaded(), task, engine_->context().max_length(), settings);
  model_.announce(*engine_, reporter_);
  reporter_.tell_lossy_defaults_once(checkpoint.path());
  return *inputs_;
}

void EmbeddingFlags::compute(const MakeInput& make_input, const TakeResults& take) {
  size_t done = 0;
  const auto compute_some = [&](std::span<const std::string_view> texts, const auto& name_of) {
    std::vector<EmbeddingInput> inputs;
    inputs.reserve(texts.size());
    for (const std::string_view text : texts) inputs.push_back(make_input(text, name_of(++done)));
    const std::vector<float> results = *embed_all(engine_->context(), std::move(inputs));
    reporter_.release();
    take(texts, results);
  };
  if (!texts_.empty())
    compute_some(std::vector<std::string_view>(texts_.begin(), texts_.end()),
                 [](size_t number) { return fmt::format("text {}", number); });
  if (!file) return;

  const std::string name = name_of_input(*file);
  std::error_code has_no_size;
  const uint64_t size = std::filesystem::file_size(*file, has_no_size);
  ProgressBar bar;
  read_lines(
      stream_.is_open() ? stream_ : std::cin, name, [&](std::span<const std::string_view> lines, uint64_t bytes_read) {
        compute_some(lines, [&](size_t number) { return fmt::format("line {} of {}", number - texts_.size(), name); });
        if (stream_.is_open() && !has_no_size) bar.draw("reading", megabytes(bytes_read), megabytes(size), "MB");
      });
  if (done == 0) fail("{} has no text", name);
}

}  // namespace lowbit

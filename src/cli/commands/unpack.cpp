#include "convert/unpack.h"

#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/flags/file_names.h"
#include "cli/terminal/terminal.h"

namespace lowbit {
namespace {

class Unpack : public Command {
 public:
  Unpack() : Command("unpack", "Write a packed file as GGUF: its source byte for byte, if that was GGUF") {}

  void declare(Options& options) override {
    options.operand("FILE", "PATH", input_, "A packed file");
    options.operand("-o,--output", "FILE.gguf", output_, "The file to write");
    options.flag("--force", force_, "Replace an existing file even by a conversion");
    options.count("-t,--threads", threads_, {1, kMostThreads}, "Threads (default: one per core)");
    options.flag("--json", json_, "Print one JSON object");
  }

  void run() override {
    if (input_.empty()) throw UsageError("name the packed FILE");
    if (output_.empty()) throw UsageError("name the file to write with -o FILE.gguf");
    refuse_foreign_ending(output_, ".gguf");
    TerminalReporter reporter;
    ThreadPool pool(static_cast<int>(threads_));
    const Unpacked result = unpack_model(Checkpoint(input_), output_, force_, pool, reporter);
    if (!result.is_original)
      reporter.notice("this is a conversion: the source was a folder, or was quantized in packing");
    reporter.release();
    std::vector<std::string> files;
    files.reserve(result.files.size());
    for (const auto& file : result.files) files.push_back(file.string());
    if (json_) return print_json({{"files", files}, {"original", result.is_original}});
    for (const std::string& file : files) print_line(file);
  }

 private:
  std::string input_;
  std::string output_;
  size_t threads_ = 0;
  bool force_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> unpack_command() {
  return std::make_unique<Unpack>();
}

}  // namespace lowbit

#include "lab/compare/cast.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/flags/file_names.h"
#include "cli/terminal/terminal.h"

namespace lowbit {
namespace {

class Cast : public Command {
 public:
  Cast() : Command("cast", "Round an array through a number format, and measure the error") {}

  void declare(Options& options) override {
    options.operand("INPUT", "IN.npy", input_, "Floats of any shape; blocks run along the last axis");
    options.text("--format", "FORMAT", format_, "Such as hif4, nvfp4, mxfp4, hif8, e4m3 or int8");
    options.operand("-o,--output", "OUT.npy", output_, "Write the rounded values as float32");
    options.flag("--json", json_, "Print one JSON object");
  }

  void run() override {
    if (input_.empty()) throw UsageError("name an array to round, as in lowbit cast IN.npy --format hif4");
    if (format_.empty()) throw UsageError("give --format, such as hif4, nvfp4 or mxfp4");
    if (output_) check_output_name("-o", output_->string(), ".npy", {input_});
    const Format& format = format_named(format_);
    show(format, cast_array(input_, format, output_));
  }

 private:
  void show(const Format& format, const CastResult& result) const {
    const auto count = static_cast<double>(result.values);
    const bool empty = result.values == 0;
    const double mse = empty ? 0 : result.noise.error / count;
    const double bits = empty ? 0 : 8 * static_cast<double>(result.bytes) / count;
    if (json_) {
      return print_json({{"sqnr_db", result.noise.sqnr_db()},
                         {"mse", mse},
                         {"max_error", result.largest_error},
                         {"bits_per_value", empty ? Json() : Json(bits)},
                         {"format", format.name},
                         {"shape", result.shape}});
    }
    print_table({{"format", std::string(format.name)},
                 {"shape", fmt::format("({})", fmt::join(result.shape, ", "))},
                 {"bits per value", empty ? "-" : fmt::format("{:.4g}", bits)},
                 {"SQNR", result.noise.error == 0 ? "exact" : fmt::format("{:.2f} dB", result.noise.sqnr_db())},
                 {"mean squared error", fmt::format("{:.6g}", mse)},
                 {"largest error", fmt::format("{:.6g}", result.largest_error)}});
  }

  std::string input_;
  std::string format_;
  std::optional<std::filesystem::path> output_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> cast_command() {
  return std::make_unique<Cast>();
}

}  // namespace lowbit

#include "convert/pack.h"

#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/flags/file_names.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/tile_flags.h"
#include "cli/terminal/terminal.h"

namespace lowbit {
namespace {

class Pack : public Command {
 public:
  Pack() : Command("pack", "Write a model as one file that loads at once and is computed from in place") {
    model_.use = ModelUse::load;
  }

  void declare(Options& options) override {
    model_.declare_name(options);
    options.operand("-o,--output", "FILE", output_, "The file to write");
    options.text("--target", "ISA", target_, "The instruction set to pack for (default: this CPU's best)");
    options.text("--weights", "FORMAT", model_.load.weights,
                 "Quantize the weights, or keep (default: q8_0 for a chat model's floats)");
    options.text("--head", "FORMAT", model_.load.head, "Format of the embeddings and the output head");
    model_.declare_tensors(options);
    model_.declare_no_mtp(options);
    model_.declare_tower(options);
    options.count("-t,--threads", model_.threads, {1, kMostThreads}, "Threads (default: one per core)");
    tiles_.declare(options);
    options.flag("--json", json_, "Print one JSON object");
  }

  std::vector<std::string> common_flags() const override { return {"-o", "--weights", "--head", "--target", "--json"}; }

  void run() override {
    if (output_.empty()) throw UsageError("name the file to write with -o FILE");
    refuse_foreign_ending(output_, tiles_.given() ? ".safetensors" : ".lowbit");
    const Json facts = tiles_.given() ? pack_tiles() : pack_for_target();
    reporter_.release();
    if (json_) {
      print_json(facts);
    } else {
      print_facts(facts);
    }
  }

 private:
  Json pack_tiles() {
    if (!target_.empty() || !model_.load.weights.empty() || !model_.load.head.empty() || !model_.load.tensors.empty()) {
      throw UsageError(
          "--tile writes 4-bit tiles for another engine; leave out --target, --weights, --head and --tensor");
    }
    model_.use = ModelUse::read_tensors;
    return tiles_.pack(model_.locate(Parts::everything), output_, reporter_);
  }

  Json pack_for_target() {
    const Target& target = target_named(target_);
    const Checkpoint checkpoint = model_.open(Parts::everything, reporter_);
    ThreadPool pool(static_cast<int>(model_.threads));
    const ModelPlan plan = plan_model(checkpoint, model_.load, pool, reporter_);
    const size_t bytes = pack_model(checkpoint, plan, target, output_, pool, reporter_, &model_.load);
    return {{"path", output_}, {"target", std::string(target.name)}, {"bytes", bytes}};
  }

  ModelFlags model_;
  TileFlags tiles_;
  TerminalReporter reporter_;
  std::string output_;
  std::string target_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> pack_command() {
  return std::make_unique<Pack>();
}

}  // namespace lowbit

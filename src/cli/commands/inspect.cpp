#include <algorithm>
#include <set>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/thread_sets.h"
#include "cli/command.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/tile_flags.h"
#include "cli/terminal/terminal.h"
#include "io/packed/packed_file.h"
#include "io/printable.h"
#include "io/tuning_file.h"
#include "kernels/isa.h"
#include "model/outputs/head_screen.h"
#include "model/stack.h"
#include "os/cpu.h"

namespace lowbit {
namespace {

using Table = std::vector<std::vector<std::string>>;

std::vector<std::string> isa_names() {
  std::vector<std::string> names;
  for (const Isa* isa : available_isas()) names.emplace_back(isa->name);
  return names;
}

std::string format_change(const TensorReport& tensor) {
  return tensor.source_format == tensor.format ? tensor.format : tensor.source_format + " -> " + tensor.format;
}

/// The distinct values among the matrices, as a phrase.
template <class Property>
std::string among_matrices(const Model& model, Property property) {
  std::set<std::string> values;
  for (const TensorReport& tensor : model.tensors()) {
    if (!tensor.layout.empty()) values.insert(std::invoke(property, tensor));
  }
  values.erase("");
  return fmt::format("{}", fmt::join(values, ", "));
}

Json describe_model(const Engine& engine) {
  const ModelSpec& spec = engine.model().spec();
  Json facts = {{"isa", engine.model().isa().name},
                {"family", spec.family},
                {"layers", spec.layers.size()},
                {"width", spec.width},
                {"ffn_width", spec.ffn_width},
                {"heads", spec.heads},
                {"kv_heads", spec.kv_heads},
                {"head_size", spec.head_size},
                {"vocabulary", spec.vocabulary},
                {"trained_context", spec.trained_context},
                {"context", engine.context().max_length()},
                {"weight_bytes", engine.model().weight_bytes()},
                {"weights", among_matrices(engine.model(), format_change)},
                {"activations", among_matrices(engine.model(), &TensorReport::activations)},
                {"kv", engine.context().kv_format()}};
  if (spec.experts.count != 0) {
    facts.update(
        {{"experts", spec.experts.count}, {"experts_used", spec.experts.used}, {"expert_width", spec.experts.width}});
  }
  if (const auto recurrent = std::ranges::count(spec.layers, true, &LayerSpec::is_recurrent); recurrent != 0)
    facts["recurrent_layers"] = recurrent;
  if (engine.model().has_prediction_layer()) facts["prediction_layers"] = 1;
  if (const auto& coarse = engine.model().stack().head.coarse) {
    facts["screen_head"] = coarse->weights().format->name;
    facts["rescored_rows"] = rescored_rows(spec.vocabulary);
  }
  return facts;
}

/// Vectors, such as norms, have no layout or kernel of their own.
Json describe_tensor(const TensorReport& tensor) {
  const auto or_none = [](const std::string& text) { return text.empty() ? "none" : text; };
  return {{"name", tensor.name},
          {"shape", tensor.shape},
          {"source_format", tensor.source_format},
          {"format", tensor.format},
          {"layout", or_none(tensor.layout)},
          {"activations", or_none(tensor.activations)},
          {"kernel", or_none(tensor.decode_kernel)},
          {"prefill_kernel", or_none(tensor.prefill_kernel)},
          {"bytes", tensor.bytes}};
}

/// Where each matrix and each untiled tensor lies, for a program that reads the file without this library.
Json describe_places(const PackedFile& file) {
  Json places = Json::array();
  const auto add = [&](const StoredTensor& tensor, const std::vector<size_t>& shape, size_t blob) -> Json& {
    places.push_back({{"name", tensor.name},
                      {"shape", shape},
                      {"format", std::string(tensor.running_format().name)},
                      {"offset", file.offset(blob)},
                      {"bytes", file.bytes(blob).size()}});
    return places.back();
  };
  for (const StoredTensor& tensor : file.manifest().tensors) {
    if (tensor.matrices.empty()) add(tensor, tensor.shape, *tensor.verbatim);
    for (const StoredMatrix& matrix : tensor.matrices) {
      Json& place = add(tensor, {matrix.rows, tensor.shape.back()}, matrix.blob);
      place["encoding"] = matrix.layout.encoding->name;
      place["tile_rows"] = matrix.layout.tile_rows;
      place["first_row"] = matrix.first_row;
      place["interleaved_head"] = matrix.interleaved_head;
    }
  }
  return places;
}

/// "blk.7.ffn_up.weight" becomes "blk.*.ffn_up.weight". An expert's number is replaced too.
std::string across_layers(std::string name) {
  for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
    const size_t end = name.find_first_not_of("0123456789", dot + 1);
    if (end != std::string::npos && end > dot + 1 && name[end] == '.') name.replace(dot + 1, end - dot - 1, "*");
  }
  return name;
}

/// A row for each set of tensors that differ only in their layer or expert.
Table tensor_table(const Model& model) {
  struct Group {
    std::vector<std::string> cells;
    size_t count = 0;
    size_t bytes = 0;
  };
  std::vector<Group> groups;
  for (const TensorReport& tensor : model.tensors()) {
    const std::vector cells = {across_layers(tensor.name), fmt::format("{}", fmt::join(tensor.shape, "x")),
                               format_change(tensor),      tensor.layout,
                               tensor.decode_kernel,       tensor.prefill_kernel};
    auto group = std::ranges::find(groups, cells, &Group::cells);
    if (group == groups.end()) group = groups.insert(group, {cells});
    ++group->count;
    group->bytes += tensor.bytes;
  }
  Table table = {{"tensor", "count", "MB", "shape", "format", "layout", "decode", "prefill"}};
  for (Group& group : groups) {
    group.cells.insert(group.cells.begin() + 1,
                       {std::to_string(group.count), fmt::format("{:.1f}", megabytes(group.bytes))});
    table.push_back(std::move(group.cells));
  }
  return table;
}

/// A drawing of the tile of each layout in use.
std::string draw_layouts(const Model& model) {
  std::vector<Layout> layouts;
  const auto note = [&](const PackedMatrix& matrix) {
    if (std::ranges::count(layouts, matrix.layout) == 0) layouts.push_back(matrix.layout);
  };
  const Stack& stack = model.stack();
  for (const Linear* linear : stack.table.linears()) note(linear->weights());
  note(stack.embedding);
  note(stack.head.exact.weights());
  if (stack.head.coarse) note(stack.head.coarse->weights());
  std::string text;
  for (const Layout& layout : layouts) text += (text.empty() ? "" : "\n") + draw_layout(layout);
  return text;
}

class Inspect : public Command {
 public:
  Inspect()
      : Command("inspect", "Show this CPU's instruction sets and tuning, and a model's formats, layouts and kernels") {
    model_.use = ModelUse::load;
    model_.loads_prediction_layer = true;
  }

  void declare(Options& options) override {
    model_.declare(options);
    options.flag("--verify", verify_, "Check every checksum of a packed file");
    options.flag("--layout", layout_, "Draw where each weight of a tile lands: the model's, or that of --tile");
    tiles_.declare(options);
    options.flag("--json", json_, "Print one JSON object");
  }

  std::vector<std::string> common_flags() const override { return {"--weights", "--verify", "--json"}; }

  void run() override {
    if (tiles_.given() && (!layout_ || verify_)) throw UsageError("--tile goes with --layout, and not with --verify");
    if (tiles_.given()) return print_drawing(tiles_.draw());
    if (model_.name.empty() && (verify_ || layout_)) throw UsageError("name a MODEL, or for --layout a --tile NxK");
    Json facts = {{"cpu", os::cpu_name()},
                  {"threads", model_.threads > 0 ? model_.threads : default_thread_count()},
                  {"isa", isa_named(model_.load.isa).name},
                  {"available_isas", isa_names()}};
    std::optional<Engine> engine;
    if (!model_.name.empty()) {
      TerminalReporter reporter;
      const Checkpoint checkpoint = model_.open_to_run(reporter);
      facts.update(describe_file(checkpoint, reporter));
      model_.context.takes_embedders = true;
      engine.emplace(model_.load_model(checkpoint, nullptr, reporter), model_.engine_options());
      reporter.release();
      if (layout_) return print_drawing(draw_layouts(engine->model()));
      facts.update(describe_model(*engine));
    }
    const std::map<std::string, std::string> choices = read_tuning_file();
    if (json_) {
      Json& kernels = facts["kernels"] = Json::array();
      if (engine) std::ranges::transform(engine->model().tensors(), std::back_inserter(kernels), describe_tensor);
      facts["tuning"] = choices;
      print_json(facts);
      return;
    }
    print_facts(facts);
    if (engine) {
      print_line();
      print_table(tensor_table(engine->model()));
    }
    if (choices.empty()) return;
    Table table = {{"tuned for", "choice"}};
    for (const auto& [work, choice] : choices) table.push_back({printable(work), printable(choice)});
    print_line();
    print_table(table);
  }

 private:
  Json describe_file(const Checkpoint& checkpoint, Reporter& reporter) const {
    const PackedFile* file = checkpoint.packed();
    if (file == nullptr) {
      if (verify_) fail("{} has no checksums to verify; only a packed file has them", checkpoint.path().string());
      return Json::object();
    }
    if (verify_) file->verifier()->verify(reporter);
    Json facts = {{"packed_for", file->manifest().target}, {"verified", verify_}};
    if (json_) facts["stored"] = describe_places(*file);
    return facts;
  }

  void print_drawing(const std::string& drawing) const {
    if (json_) return print_json({{"layout", drawing}});
    print(drawing);
  }

  ModelFlags model_;
  TileFlags tiles_;
  bool verify_ = false;
  bool layout_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> inspect_command() {
  return std::make_unique<Inspect>();
}

}  // namespace lowbit

#include "model/towers/tower.h"

#include "base/float_mode.h"
#include "base/names.h"
#include "formats/catalog.h"
#include "model/load/loader.h"

namespace lowbit {
namespace {

LoadOptions tower_options(const LoadOptions& text) {
  LoadOptions options{.weights = tower_weights(text)};
  if (const Format* activations = find_format(text.activations); activations != nullptr && activations->is_float())
    options.activations = "f32";
  return options;
}

Linear bind_patch_embedding(const TowerDesign& design, const TowerEnds& ends, const Isa& isa, Arena& memory) {
  const std::vector<float> weights = ends.patch_weights();
  PackedMatrix matrix{&formats::kF32, layout_for(isa, *formats::kF32.encoding), design.spec.width,
                      design.patch_values()};
  std::byte* tiles = memory.allocate(matrix.bytes()).data();
  matrix.tiles = tiles;
  for (size_t row = 0; row < matrix.outputs; ++row)
    pack_row(matrix, row, reinterpret_cast<const std::byte*>(&weights[row * matrix.inputs]), tiles);
  return {matrix, {.bias = ends.patch_bias()}, isa, Activations::f32};
}

}  // namespace

std::string tower_weights(const LoadOptions& options) {
  if (options.tower_weights) return *options.tower_weights;
  if (find_preset(options.weights) != nullptr) return "q8_0";
  const bool is_format = !options.weights.empty() && lower_case(options.weights) != "keep";
  return is_format && !weight_format_named(options.weights).is_float() ? "q8_0" : options.weights;
}

Tower::Tower(const Checkpoint& checkpoint, const ModelSpec& text, const LoadOptions& options, const Isa& isa,
             ThreadPool& pool)
    : design(TowerDesign::read(checkpoint)) {
  const StandardFloatMode mode;
  design.check_serves(text);
  Reporter silent;
  checkpoint.verify_weights(silent);
  const ModelSettings settings{design.family->stack, design.config, design.spec};
  Loader loader(checkpoint, settings, tower_options(options), isa, pool);
  ends = loader.bind_tower(design, nullptr);
  stack = loader.fill_tower();
  patch_embedding = bind_patch_embedding(design, *ends, isa, stack->memory);
  checkpoint.expect_unchanged();
}

ModelPlan plan_tower(const Checkpoint& checkpoint, const ModelSpec& text, const LoadOptions& options,
                     ThreadPool& pool) {
  const TowerDesign design = TowerDesign::read(checkpoint);
  design.check_serves(text);
  ModelPlan plan{{design.family->stack, design.config, design.spec}, {}, {}};
  Loader(checkpoint, plan, tower_options(options), isa_named("portable"), pool).bind_tower(design, &plan);
  for (const Tensor& tensor : checkpoint.tensors()) plan.tensors.push_back(&tensor);
  return plan;
}

}  // namespace lowbit

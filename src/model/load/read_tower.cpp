// The part of the Loader that finds a vision tower.

#include <cmath>

#include "io/printable.h"
#include "model/binder.h"
#include "model/load/loader.h"
#include "model/load/weight_room.h"
#include "model/towers/tower_design.h"

namespace lowbit {

std::unique_ptr<const TowerEnds> Loader::bind_tower(const TowerDesign& design, ModelPlan* plan) {
  plan_ = plan;
  stack_->reuses_one_cache = true;
  if (!family_.final_norm.gguf.empty())
    read_norm(family_.final_norm, spec_.width, stack_->final_norm, spec_.has_layer_norms);
  Binder binder(*this, spec_, *stack_);
  for (size_t layer = 0; layer < spec_.layers.size(); ++layer) {
    binder.start_layer(layer);
    family_.add_blocks(binder);
  }
  prefix_ = {};
  std::unique_ptr<const TowerEnds> ends = design.family->bind_ends(binder, design);
  source_.refuse_leftovers();
  if (plan != nullptr) plan->stack = std::move(stack_);
  return ends;
}

std::unique_ptr<Stack> Loader::fill_tower() {
  require_room_for_weights(memory_room(), checkpoint_, reports_);
  Reporter silent;
  tiles_.fill(*stack_, isa_, pool_, silent);
  return std::move(stack_);
}

void Loader::read_clamps(const Stem& stem, Projections& into) {
  if (!family_.is_tower || source_.find(full_name(stem, "input_min")) == nullptr) return;
  const auto bound = [&](std::string_view suffix) {
    const Tensor& tensor = source_.take_floats(full_name(stem, suffix), {1});
    if (plan_ != nullptr) plan_->gguf_names[&tensor] = fmt::format("{}.{}", stem.gguf, suffix);
    return source_.read_vector(tensor).front();
  };
  const Clamps clamps{{bound("input_min"), bound("input_max")}, {bound("output_min"), bound("output_max")}};
  if (!std::islessequal(clamps.input.low, clamps.input.high) ||
      !std::islessequal(clamps.output.low, clamps.output.high))
    fail("the bounds of '{}' are out of order; download the model again", printable(full_name(stem, "weight")));
  into.clamps.resize(into.linears.size() + 1);
  into.clamps.back() = clamps;
}

}  // namespace lowbit

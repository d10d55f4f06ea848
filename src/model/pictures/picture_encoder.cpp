#include "model/pictures/picture_encoder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/memory_budget.h"
#include "base/thread_sets.h"
#include "io/packed/blob_verifier.h"
#include "model/model.h"
#include "model/step.h"
#include "model/towers/tower.h"

namespace lowbit {
namespace {

/// One turn takes so many patches through a block, or fewer through several.
constexpr size_t kPatchesInTurn = 32768;
/// Activations up to this size are kept for the next tile, which then needs no fresh pages.
constexpr double kMostKeptActivationBytes = 128e6;

/// The pixels, the residual, its norm, attention's inputs, cache and outputs, and the FFN's hidden layer.
double tower_bytes_per_patch(const TowerDesign& design) {
  const ModelSpec& spec = design.spec;
  const size_t floats = design.patch_values() + 4 * spec.width + 6 * spec.heads * spec.head_size + 3 * spec.ffn_width;
  return static_cast<double>(floats * sizeof(float));
}

/// A row for each patch, with the coordinates (0, line, column). The patches that are merged into one are neighbours.
std::vector<Row> patch_rows(GridSize grid, size_t merge) {
  std::vector<Row> rows(grid.area());
  for (size_t index = 0; index < rows.size(); ++index) {
    const size_t group = index / (merge * merge);
    const auto line = static_cast<uint32_t>(group / (grid.width / merge) * merge + index / merge % merge);
    const auto column = static_cast<uint32_t>(group % (grid.width / merge) * merge + index % merge);
    rows[index] = {0, index, 0, true};
    rows[index].visible_end = rows.size();
    rows[index].coordinates = {0, line, column};
  }
  return rows;
}

/// Writes [channel, line, column] for the patch whose top left pixel is (left, top).
void read_patch(const TowerDesign& design, const Raster& picture, size_t left, size_t top, float* values) {
  for (size_t channel = 0; channel < kColorChannels; ++channel) {
    for (size_t y = top; y < top + design.patch; ++y) {
      const uint8_t* pixel = picture.at(left, y) + channel;
      for (size_t x = 0; x < design.patch; ++x) *values++ = design.levels[channel][pixel[x * kColorChannels]];
    }
  }
}

}  // namespace

struct PictureEncoder::Pass {
  explicit Pass(const PictureEncoder& owner)
      : store(owner.tower_.stack->table.state, owner.model_.isa(),
              CacheFormats::named(owner.keeps_f32_ ? "f32" : "f16")),
        step(owner.tower_.design.spec, owner.model_.isa(), store, owner.pool_, owner.autotuner_, {0}) {}

  StateStore store;
  Step step;
  double approved_bytes = 0;
  GridSize grid{};
  std::vector<Row> rows{};
  std::vector<float> pixels{};  ///< [patches, channel * line * column]
  size_t next_block = 0;
};

PictureEncoder::PictureEncoder(const Model& model, ThreadPool& pool, Autotuner& autotuner, std::string_view kv_format)
    : model_(model), tower_(model.tower(pool)), pool_(pool), autotuner_(autotuner), keeps_f32_(kv_format == "f32") {}

std::shared_ptr<PictureEncoder::Pass> PictureEncoder::start(const Picture& picture, const Raster& decoded,
                                                            size_t tile) {
  const TowerDesign& design = tower_.design;
  if (!picture.is_laid_out_for(design))
    fail("the vision tower has changed since its settings were read; load the model again");
  const PictureTile& part = picture.layout().tiles[tile];
  std::shared_ptr<Pass> pass = spare_ ? std::move(spare_) : std::make_shared<Pass>(*this);
  pass->grid = part.size.divided_by(design.patch);
  const size_t patches = pass->grid.area();
  if (const double bytes = static_cast<double>(patches) * tower_bytes_per_patch(design); bytes > pass->approved_bytes) {
    require_memory(bytes - pass->approved_bytes, fmt::format("a picture of {} patches", patches), "shrink it");
    pass->approved_bytes = bytes;
  }
  pass->rows = patch_rows(pass->grid, design.merge);
  pass->pixels.resize(patches * design.patch_values());
  pass->next_block = 0;
  const Raster overview = part.is_overview ? resized(decoded, part.size, design.filter, pool_) : Raster();
  pool_.for_each(patches, [&](size_t row, int /*worker*/) {
    const auto [time, line, column] = *pass->rows[row].coordinates;
    read_patch(design, part.is_overview ? overview : decoded, part.left + column * design.patch,
               part.top + line * design.patch, &pass->pixels[row * design.patch_values()]);
  });
  return pass;
}

TileVectors PictureEncoder::advance(std::shared_ptr<Pass>& pass) {
  const Stack& stack = *tower_.stack;
  std::vector<float> vectors;
  bool has_run = false;
  const auto take_turn = [&] {
    // The verifier repeats a turn during which the file was touched, and the residual cannot go back.
    if (std::exchange(has_run, true)) pass->next_block = 0;
    vectors.clear();
    pool_.run_with(pool_.thread_sets().prefill(), [&] {
      if (pass->next_block == 0) embed_patches(*pass);
      const size_t end = std::min(pass->next_block + ceil_div(kPatchesInTurn, pass->rows.size()), stack.blocks.size());
      while (pass->next_block < end) stack.run_block(pass->step, pass->next_block++);
      if (end == stack.blocks.size()) vectors = project(*pass);
    });
  };
  stack.verifier ? stack.verifier->guard(take_turn) : take_turn();
  if (vectors.empty()) return nullptr;
  if (pass->approved_bytes <= kMostKeptActivationBytes) spare_ = pass;
  pass.reset();
  if (!std::ranges::all_of(vectors, [](float value) { return std::isfinite(value); }))
    fail("the vision tower computes a NaN or an infinity; its weights may be damaged, so download them again");
  return std::make_shared<const std::vector<float>>(std::move(vectors));
}

void PictureEncoder::embed_patches(Pass& pass) {
  Step& step = pass.step;
  pass.store.rewind(0, 0);
  pass.store.extend(0, pass.rows.size());
  step.begin(pass.rows);
  const size_t values = tower_.design.patch_values();
  step.multiplier().multiply(
      {{&tower_.patch_embedding, 1}, {pass.pixels.data(), pass.rows.size(), values, values}, step.residual()});
  pool_.for_each(pass.rows.size(), [&](size_t row, int /*worker*/) {
    const auto [time, line, column] = *pass.rows[row].coordinates;
    tower_.ends->add_position(step.kernels(), pass.grid, line, column, step.residual()[row]);
  });
}

std::vector<float> PictureEncoder::project(Pass& pass) const {
  Step& step = pass.step;
  const Matrix& hidden = step.residual();
  step.normalize(hidden, tower_.stack->final_norm, hidden);
  step.start_block(false);
  const size_t group = tower_.design.merge * tower_.design.merge;
  const Matrix merged = step.scratch(hidden.rows / group, group * hidden.columns);
  for (size_t row = 0; row < hidden.rows; ++row)
    std::copy_n(hidden[row], hidden.columns, merged[row / group] + row % group * hidden.columns);
  const Matrix projected = step.scratch(merged.rows, tower_.design.text_width);
  tower_.ends->project(step, merged, projected);

  std::vector<float> vectors;
  vectors.reserve(projected.rows * projected.columns);
  for (size_t row = 0; row < projected.rows; ++row)
    vectors.insert(vectors.end(), projected[row], projected[row] + projected.columns);
  return vectors;
}

}  // namespace lowbit

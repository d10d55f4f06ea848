#include "model/pictures/picture_encoder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/float_mode.h"
#include "base/memory_budget.h"
#include "base/thread_sets.h"
#include "io/packed/blob_verifier.h"
#include "model/model.h"
#include "model/step.h"
#include "model/towers/tower.h"

namespace lowbit {
namespace {

constexpr size_t kMostRememberedBytes = size_t{64} << 20;
constexpr size_t kMostRememberedTiles = 512;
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

struct PictureEncoder::Workspace {
  explicit Workspace(const PictureEncoder& owner)
      : store(owner.tower_.stack->table.state, owner.model_.isa(),
              CacheFormats::named(owner.keeps_f32_ ? "f32" : "f16")),
        step(owner.tower_.design.spec, owner.model_.isa(), store, owner.pool_, owner.autotuner_, {0}) {}

  StateStore store;
  Step step;
  double approved_bytes = 0;
};

PictureEncoder::PictureEncoder(const Model& model, ThreadPool& pool, Autotuner& autotuner, std::string_view kv_format)
    : model_(model), tower_(model.tower(pool)), pool_(pool), autotuner_(autotuner), keeps_f32_(kv_format == "f32") {}

PictureEncoder::~PictureEncoder() = default;

TileVectors PictureEncoder::encode(const Raster& decoded, const PictureTile& tile) {
  const StandardFloatMode mode;
  const TowerDesign& design = tower_.design;
  const size_t patches = tile.size.divided_by(design.patch).area();
  const double bytes = static_cast<double>(patches) * tower_bytes_per_patch(design);
  if (!workspace_) workspace_ = std::make_unique<Workspace>(*this);
  if (bytes > workspace_->approved_bytes) {
    require_memory(bytes - workspace_->approved_bytes, fmt::format("a picture of {} patches", patches), "shrink it");
    workspace_->approved_bytes = bytes;
  }

  std::vector<float> vectors;
  const auto forward = [&] {
    pool_.run_with(pool_.thread_sets().prefill(), [&] {
      vectors = tile.is_overview ? run_tower(resized(decoded, tile.size, design.filter, pool_), 0, 0, tile.size)
                                 : run_tower(decoded, tile.left, tile.top, tile.size);
    });
  };
  if (const auto& verifier = tower_.stack->verifier) {
    verifier->guard(forward);
  } else {
    forward();
  }
  if (bytes > kMostKeptActivationBytes) workspace_.reset();
  if (!std::ranges::all_of(vectors, [](float value) { return std::isfinite(value); }))
    fail("the vision tower computes a NaN or an infinity; its weights may be damaged, so download them again");
  return std::make_shared<const std::vector<float>>(std::move(vectors));
}

std::vector<float> PictureEncoder::run_tower(const Raster& picture, size_t left, size_t top, GridSize size) {
  const TowerDesign& design = tower_.design;
  const Stack& stack = *tower_.stack;
  Step& step = workspace_->step;
  const GridSize grid = size.divided_by(design.patch);
  const std::vector<Row> rows = patch_rows(grid, design.merge);
  workspace_->store.rewind(0, 0);
  workspace_->store.extend(0, rows.size());
  step.begin(rows);

  step.start_block(false);
  const Matrix pixels = step.scratch(rows.size(), design.patch_values());
  pool_.for_each(rows.size(), [&](size_t row, int /*worker*/) {
    const auto [time, line, column] = *rows[row].coordinates;
    read_patch(design, picture, left + column * design.patch, top + line * design.patch, pixels[row]);
  });
  step.multiplier().multiply({{&tower_.patch_embedding, 1}, pixels, step.residual()});
  pool_.for_each(rows.size(), [&](size_t row, int /*worker*/) {
    const auto [time, line, column] = *rows[row].coordinates;
    tower_.ends->add_position(step.kernels(), grid, line, column, step.residual()[row]);
    step.normalize(step.residual()[row], *stack.blocks.front().norm, step.normed()[row]);
  });

  stack.run_blocks(step);
  const Matrix& hidden = stack.final_norm.empty() ? step.residual() : step.normed();
  step.start_block(false);
  const size_t group = design.merge * design.merge;
  const Matrix merged = step.scratch(rows.size() / group, group * hidden.columns);
  for (size_t row = 0; row < rows.size(); ++row)
    std::copy_n(hidden[row], hidden.columns, merged[row / group] + row % group * hidden.columns);
  const Matrix projected = step.scratch(merged.rows, design.text_width);
  tower_.ends->project(step, merged, projected);

  std::vector<float> vectors;
  vectors.reserve(projected.rows * projected.columns);
  for (size_t row = 0; row < projected.rows; ++row)
    vectors.insert(vectors.end(), projected[row], projected[row] + projected.columns);
  return vectors;
}

TileVectors PictureEncoder::recall(const std::string& scope, const Digest& hash) {
  const auto found = std::ranges::find_if(
      remembered_, [&](const Remembered& tile) { return tile.scope == scope && tile.hash == hash; });
  if (found == remembered_.end()) return nullptr;
  remembered_.splice(remembered_.end(), remembered_, found);
  return found->vectors;
}

void PictureEncoder::remember(const std::string& scope, const Digest& hash, TileVectors vectors) {
  remembered_bytes_ += vectors->size() * sizeof(float);
  remembered_.push_back({scope, hash, std::move(vectors)});
  while (remembered_bytes_ > kMostRememberedBytes || remembered_.size() > kMostRememberedTiles) {
    remembered_bytes_ -= remembered_.front().vectors->size() * sizeof(float);
    remembered_.pop_front();
  }
}

}  // namespace lowbit

#include <algorithm>

#include "base/memory.h"
#include "model/blocks/attention.h"
#include "model/blocks/ffn.h"
#include "model/step.h"
#include "model/towers/tower_design.h"

namespace lowbit::towers {
namespace {

constexpr size_t kLongestSmolVlmSide = 4096;
constexpr size_t kMostTilesAlongSide = 16;

/// The side that a picture's longer one is first resized to.
size_t smolvlm_side(const Config& config) {
  return config.section("size").size("longest_edge", 4 * config.size("image_size"));
}

void refine_smolvlm(TowerDesign& design) {
  const Config& config = design.config;
  design.merge = config.size("scale_factor");
  const size_t tile = config.size("image_size");
  if (tile < design.patch || tile > kLongestSmolVlmSide || tile / design.patch % design.merge != 0)
    config.reject("image_size", "a whole number of merged patches");
  if (config.section("max_image_size").size("longest_edge", tile) != tile)
    config.reject("max_image_size", "the tower's image_size");
  if (smolvlm_side(config) > std::min(kLongestSmolVlmSide, kMostTilesAlongSide * tile))
    config.reject("size", fmt::format("at most {} pixels and {} tiles", kLongestSmolVlmSide, kMostTilesAlongSide));
}

/// The size with this longer side. The shorter one keeps the proportion, and is rounded down and then up to `multiple`.
GridSize with_longer_side(GridSize size, size_t side, size_t multiple) {
  const double ratio = static_cast<double>(size.width) / static_cast<double>(size.height);
  const auto shorter = [&](double exact) {
    return std::max<size_t>(round_up(static_cast<size_t>(exact), multiple), 1);
  };
  if (size.width >= size.height) return {side, shorter(static_cast<double>(side) / ratio)};
  return {shorter(static_cast<double>(side) * ratio), side};
}

/// Square tiles in lines, and then an overview. Even without tiles, the picture is first resized to the full side.
PictureLayout lay_out_smolvlm(const TowerDesign& design, GridSize size) {
  const size_t side = design.config.size("image_size");
  const GridSize square{side, side};
  const GridSize first = with_longer_side(size, smolvlm_side(design.config), 2);
  GridSize tiled = with_longer_side(first, round_up(std::max(first.width, first.height), side), side);
  tiled = {std::max(tiled.width, side), std::max(tiled.height, side)};
  if (!design.config.flag("do_image_splitting").value_or(true)) tiled = square;

  PictureLayout layout{{first, tiled}, {}, {}};
  const GridSize grid = tiled == square ? GridSize() : tiled.divided_by(side);
  for (size_t line = 0; line < grid.height; ++line) {
    for (size_t column = 0; column < grid.width; ++column) {
      layout.tiles.push_back({square, column * side, line * side});
      layout.text += fmt::format("<fake_token_around_image><row_{}_col_{}><image>", line + 1, column + 1);
    }
    layout.text += line + 1 < grid.height ? "\n" : "\n\n";
  }
  layout.tiles.push_back({.size = square, .is_overview = true});
  layout.text += "<fake_token_around_image><global-img><image><fake_token_around_image>";
  return layout;
}

void add_siglip_blocks(Binder& binder) {
  add_attention(binder, {.norm = {"layer_norm1", "ln1"}, .output = {"self_attn.out_proj", "attn_out"}});
  FfnTensors ffn{
      .norm = {"layer_norm2", "ln2"}, .gate = {}, .up = {"mlp.fc1", "ffn_up"}, .down = {"mlp.fc2", "ffn_down"}};
  // Early mmproj files have the two names the wrong way round.
  if (binder.config().from_gguf() && binder.parameter_size({.gguf = "ffn_down.bias"}) != binder.spec().width)
    std::swap(ffn.up, ffn.down);
  add_ffn(binder, ffn);
}

class SmolVlmEnds final : public TowerEnds {
 public:
  SmolVlmEnds(Binder& binder, const TowerDesign& design)
      : width_(design.spec.width),
        side_(design.config.size("image_size") / design.patch),
        weights_(binder.parameter({{"model.vision_model.embeddings.patch_embedding.weight", "patch_embd.weight"},
                                   {width_, kColorChannels, design.patch, design.patch}})),
        bias_(binder.parameter({{"model.vision_model.embeddings.patch_embedding.bias", "patch_embd.bias"}, {width_}})),
        positions_(binder.parameter(
            {.name = {"model.vision_model.embeddings.position_embedding.weight", "position_embd.weight"},
             .shape = {side_ * side_, width_},
             .may_be_quantized = true})),
        projection_(
            binder.projections("projector", {.width = design.merge * design.merge * width_, .can_rescale = false},
                               {{{"model.connector.modality_projection.proj", "mm.model.fc"}, design.text_width}})) {}

  std::vector<float> patch_weights() const override { return weights_; }
  std::vector<float> patch_bias() const override { return bias_; }

  void add_position(const RowKernels& kernels, GridSize /*grid*/, size_t line, size_t column,
                    float* patch) const override {
    kernels.add(&positions_[(line * side_ + column) * width_], width_, patch);
  }

  void project(Step& step, const Matrix& merged, const Matrix& vectors) const override {
    step.multiply(projection_, merged, {vectors});
  }

 private:
  size_t width_;
  size_t side_;  ///< Of a tile, in patches.
  const Parameter& weights_;
  const Parameter& bias_;
  const Parameter& positions_;     ///< [line, column, width]
  const Projections& projection_;  ///< [text width, merge * merge * width]
};

}  // namespace

/// SigLIP on square tiles, whose patches are joined and projected by one matrix.
extern constexpr TowerFamily kSmolVlm{
    .stack = {.name = "smolvlm",
              .model_types = {"idefics3", "smolvlm"},
              .classes = {},
              .gguf_architectures = {"idefics3"},
              .defaults = R"({"hidden_size": 1152, "intermediate_size": 3072, "num_hidden_layers": 12, "resample": 1,
                              "num_attention_heads": 16, "image_size": 224, "patch_size": 32, "scale_factor": 2,
                              "image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]})",
              .add_blocks = add_siglip_blocks,
              .final_norm = {"model.vision_model.post_layernorm", "post_ln"},
              .layer_prefix = "model.vision_model.encoder.layers.",
              .is_tower = true},
    .text_families = {"llama"},
    .marker = "<image>",
    .row_token = "<image>",
    .refine = refine_smolvlm,
    .lay_out = lay_out_smolvlm,
    .bind_ends = [](Binder& binder, const TowerDesign& design) -> std::unique_ptr<const TowerEnds> {
      return std::make_unique<SmolVlmEnds>(binder, design);
    },
};

}  // namespace lowbit::towers

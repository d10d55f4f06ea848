#include <algorithm>
#include <cmath>

#include "model/blocks/attention.h"
#include "model/blocks/ffn.h"
#include "model/step.h"
#include "model/towers/tower_design.h"

namespace lowbit::towers {
namespace {

constexpr size_t kMostGemmaRows = 1120;

constexpr std::pair<const char*, const char*> kGemmaTowerKeys[] = {
    {"rms_norm_eps", "layer_norm_eps"}, {"hidden_activation", "hidden_act"}, {"scale_factor", "pooling_kernel_size"}};

void refine_gemma_tower(TowerDesign& design) {
  design.merge = design.config.size("pooling_kernel_size");
  if (design.config.size("max_soft_tokens") > kMostGemmaRows)
    design.config.reject("max_soft_tokens", fmt::format("at most {}", kMostGemmaRows));
  design.spec.has_layer_norms = false;
  design.spec.attention_scale = 1;
  design.set_axial_rope(kColumnAxis, kLineAxis);
  design.spec.ropes[0].parts = 2;
  for (auto& channel : design.levels) {
    for (float& level : channel) level = 2 * (level - 0.5F);
  }
}

/// The picture is scaled to the area of its most rows, and each side is rounded down to whole rows.
PictureLayout lay_out_gemma(const TowerDesign& design, GridSize size) {
  const size_t unit = design.patch * design.merge;
  const size_t most = design.config.size("max_soft_tokens");
  const double scale = std::sqrt(static_cast<double>(most * unit * unit) / static_cast<double>(size.area()));
  const auto units = [&](size_t side) {
    return static_cast<size_t>(scale * static_cast<double>(side) / static_cast<double>(unit));
  };
  GridSize grid{units(size.width), units(size.height)};
  if (grid.height == 0) grid = {std::clamp<size_t>(size.width / size.height, 1, most), 1};
  if (grid.width == 0) grid = {1, std::clamp<size_t>(size.height / size.width, 1, most)};
  const GridSize fitted{grid.width * unit, grid.height * unit};
  return {{fitted}, {{fitted}}, "<|image><|image|><image|>"};
}

void add_gemma_tower_blocks(Binder& binder) {
  add_attention(binder, {.norm = {"input_layernorm", "ln1"},
                         .query_norm = {"self_attn.q_norm", "attn_q_norm"},
                         .key_norm = {"self_attn.k_norm", "attn_k_norm"},
                         .output = {"self_attn.o_proj", "attn_out"},
                         .post_norm = {"post_attention_layernorm", "attn_post_norm"},
                         .normalizes_values = true});
  add_ffn(binder,
          {.norm = {"pre_feedforward_layernorm", "ln2"}, .post_norm = {"post_feedforward_layernorm", "ffn_post_norm"}});
}

/// A folder has the channels of each pixel side by side.
std::vector<float> read_gemma_patch_weights(Binder& binder, const TowerDesign& design) {
  constexpr TensorName kName{"model.vision_tower.patch_embedder.input_proj.weight", "patch_embd.weight"};
  const size_t width = design.spec.width;
  if (design.config.from_gguf()) return binder.parameter({kName, {width, kColorChannels, design.patch, design.patch}});
  const Parameter& stored = binder.parameter({kName, {width, design.patch_values()}});
  const size_t plane = design.patch * design.patch;
  std::vector<float> weights(stored.size());
  for (size_t index = 0; index < weights.size(); ++index) {
    const size_t within = index % design.patch_values();
    weights[index] = stored[index - within + within % plane * kColorChannels + within / plane];
  }
  return weights;
}

class GemmaEnds final : public TowerEnds {
 public:
  GemmaEnds(Binder& binder, const TowerDesign& design)
      : width_(design.spec.width),
        places_(std::max(binder.parameter_size(kPositions) / (2 * width_),
                         design.config.size("max_soft_tokens") * design.merge)),
        weights_(read_gemma_patch_weights(binder, design)),
        positions_(binder.parameter({kPositions, {2, places_, width_}})),
        norm_{std::vector<float>(width_, 1)},
        projection_(binder.projections(
            "projector", {.width = width_, .can_rescale = false},
            {{{"model.embed_vision.embedding_projection", "mm.input_projection"}, design.text_width}})) {
    constexpr TensorName kMeans{"model.vision_tower.std_bias", "std_bias"};
    if (!binder.has_parameter(kMeans)) return;
    means_ = binder.parameter({kMeans, {width_}});
    scales_ = binder.parameter({{"model.vision_tower.std_scale", "std_scale"}, {width_}});
  }

  std::vector<float> patch_weights() const override { return weights_; }

  void add_position(const RowKernels& kernels, GridSize /*grid*/, size_t line, size_t column,
                    float* patch) const override {
    kernels.add(&positions_[column * width_], width_, patch);
    kernels.add(&positions_[(places_ + line) * width_], width_, patch);
  }

  /// projection(norm((√width * the mean of the merged patches - means) * scales))
  void project(Step& step, const Matrix& merged, const Matrix& vectors) const override {
    const size_t count = merged.columns / width_;
    const float factor = std::sqrt(static_cast<float>(width_)) / static_cast<float>(count);
    step.pool().for_each(merged.rows, [&](size_t row, int /*worker*/) {
      float* pooled = merged[row];
      for (size_t other = 1; other < count; ++other) step.kernels().add(pooled + other * width_, width_, pooled);
      step.kernels().scale(pooled, factor, width_, pooled);
      for (size_t i = 0; i < means_.size(); ++i) pooled[i] = (pooled[i] - means_[i]) * scales_[i];
      step.normalize(pooled, norm_, pooled);
    });
    step.multiply(projection_, merged.column_range(0, width_), {vectors});
  }

 private:
  static constexpr TensorName kPositions{"model.vision_tower.patch_embedder.position_embedding_table",
                                         "position_embd.weight"};

  size_t width_;
  size_t places_;  ///< Along each axis. The longest side that a picture can have must fit.
  std::vector<float> weights_;
  const Parameter& positions_;  ///< [columns and then lines, places, width]
  Norm norm_;
  const Projections& projection_;  ///< [text width, width]
  /// [width], or both empty.
  std::vector<float> means_;
  std::vector<float> scales_;
};

}  // namespace

/// Gemma's own layers over the whole picture, with a RoPE for each axis, and the mean of each 3 by 3 patches.
extern constexpr TowerFamily kGemma4{
    .stack = {.name = "gemma4",
              .model_types = {"gemma4"},
              .classes = {},
              .gguf_architectures = {"gemma4v"},
              .defaults = R"({"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 16, "patch_size": 16,
                              "num_attention_heads": 12, "pooling_kernel_size": 3, "max_soft_tokens": 280,
                              "rope_theta": 100, "do_normalize": false, "image_mean": [0, 0, 0], "image_std": [1, 1, 1]})",
              .add_blocks = add_gemma_tower_blocks,
              .final_norm = {},
              .layer_prefix = "model.vision_tower.encoder.layers.",
              .older_keys = kGemmaTowerKeys,
              .is_tower = true},
    .text_families = {"gemma4"},
    .marker = "<|image|>",
    .row_token = "<|image|>",
    .refine = refine_gemma_tower,
    .lay_out = lay_out_gemma,
    .bind_ends = [](Binder& binder, const TowerDesign& design) -> std::unique_ptr<const TowerEnds> {
      return std::make_unique<GemmaEnds>(binder, design);
    },
};

}  // namespace lowbit::towers

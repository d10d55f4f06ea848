#include <algorithm>
#include <cmath>

#include "io/pictures/decode.h"
#include "model/blocks/attention.h"
#include "model/blocks/ffn.h"
#include "model/step.h"
#include "model/towers/tower_design.h"

namespace lowbit::towers {
namespace {

constexpr std::string_view kQwenMarker = "<|vision_start|><|image_pad|><|vision_end|>";
/// The tower was made for video, and reads a picture as this many equal frames.
constexpr size_t kQwenFrames = 2;
constexpr size_t kMostQwenElongation = 200;
/// An mmproj file states no limits on a picture's rows. These are llama.cpp's.
constexpr size_t kLeastMmprojRows = 8;
constexpr size_t kMostMmprojRows = 4096;

constexpr std::pair<const char*, const char*> kQwenTowerKeys[] = {{"depth", "num_hidden_layers"},
                                                                  {"num_heads", "num_attention_heads"}};

/// The least and the most pixels of a resized picture.
std::pair<size_t, size_t> qwen_pixel_range(const TowerDesign& design) {
  const Config& config = design.config;
  const size_t row_pixels = design.patch * design.merge * design.patch * design.merge;
  if (config.from_gguf()) return {kLeastMmprojRows * row_pixels, kMostMmprojRows * row_pixels};
  const Config size = config.section("size");
  return {config.size("min_pixels", size.count("shortest_edge")),
          config.size("max_pixels", size.count("longest_edge"))};
}

void refine_qwen_tower(TowerDesign& design) {
  design.merge = design.config.size("spatial_merge_size");
  if (design.config.size("temporal_patch_size", kQwenFrames) != kQwenFrames)
    design.config.reject("temporal_patch_size", "2");
  design.set_axial_rope(kLineAxis, kColumnAxis);
  qwen_pixel_range(design);
}

/// Each side is rounded to whole rows, after the picture is scaled into the range of pixels if it lies outside that.
PictureLayout lay_out_qwen(const TowerDesign& design, GridSize size) {
  if (std::max(size.width, size.height) > kMostQwenElongation * std::min(size.width, size.height))
    throw BadPicture(
        fmt::format("this model takes no picture over {} times as long as it is wide", kMostQwenElongation));
  const size_t unit = design.patch * design.merge;
  const auto with_sides = [&](const auto& count_units) {
    const auto side = [&](size_t pixels) {
      return unit * static_cast<size_t>(count_units(static_cast<double>(pixels)));
    };
    return GridSize{side(size.width), side(size.height)};
  };
  const auto [least, most] = qwen_pixel_range(design);
  const auto area = static_cast<double>(size.area());
  const auto step = static_cast<double>(unit);
  GridSize fitted = with_sides([&](double side) { return std::nearbyint(side / step); });
  if (fitted.area() > most) {
    const double shrinking = std::sqrt(area / static_cast<double>(most));
    fitted = with_sides([&](double side) { return std::max(std::floor(side / shrinking / step), 1.0); });
  } else if (fitted.area() < least) {
    const double growth = std::sqrt(static_cast<double>(least) / area);
    fitted = with_sides([&](double side) { return std::ceil(side * growth / step); });
  }
  return {{fitted}, {{fitted}}, std::string(kQwenMarker)};
}

void add_qwen_tower_blocks(Binder& binder) {
  constexpr TensorName kStack{"attn.qkv", "attn_qkv"};
  add_attention(
      binder,
      {.norm = {"norm1", "ln1"}, .query = kStack, .key = kStack, .value = kStack, .output = {"attn.proj", "attn_out"}});
  add_ffn(binder, {.norm = {"norm2", "ln2"},
                   .gate = {},
                   .up = {"mlp.linear_fc1", "ffn_up"},
                   .down = {"mlp.linear_fc2", "ffn_down"}});
}

/// A folder has one tensor, [width, channel, frame, line, column], and GGUF one for each frame. Their sum embeds a
/// picture.
std::vector<float> read_summed_frames(Binder& binder, const TowerDesign& design) {
  const size_t width = design.spec.width;
  const size_t side = design.patch;
  if (design.config.from_gguf()) {
    std::vector<float> sum = binder.parameter({{.gguf = "patch_embd.weight"}, {width, kColorChannels, side, side}});
    const Parameter& second = binder.parameter({{.gguf = "patch_embd.weight.1"}, {width, kColorChannels, side, side}});
    std::ranges::transform(sum, second, sum.begin(), std::plus());
    return sum;
  }
  const Parameter& both = binder.parameter({{"model.visual.patch_embed.proj.weight", "patch_embd.weight"},
                                            {width, kColorChannels, kQwenFrames, side, side}});
  const size_t plane = side * side;
  std::vector<float> sum(both.size() / kQwenFrames);
  for (size_t index = 0; index < sum.size(); ++index) {
    const size_t first = index / plane * kQwenFrames * plane + index % plane;
    sum[index] = both[first] + both[first + plane];
  }
  return sum;
}

class QwenEnds final : public TowerEnds {
 public:
  QwenEnds(Binder& binder, const TowerDesign& design)
      : width_(design.spec.width),
        merged_width_(design.merge * design.merge * width_),
        side_(std::max<size_t>(static_cast<size_t>(std::sqrt(static_cast<double>(binder.parameter_size(kPositions)) /
                                                             static_cast<double>(width_))),
                               1)),
        weights_(read_summed_frames(binder, design)),
        bias_(binder.parameter({{"model.visual.patch_embed.proj.bias", "patch_embd.bias"}, {width_}})),
        positions_(binder.parameter({.name = kPositions, .shape = {side_ * side_, width_}, .may_be_quantized = true})),
        up_(binder.projections("projector", {.width = merged_width_, .can_rescale = false},
                               {{{"model.visual.merger.linear_fc1", "mm.0"}, merged_width_}})),
        down_(binder.projections("projector", {.width = merged_width_, .can_rescale = false},
                                 {{{"model.visual.merger.linear_fc2", "mm.2"}, design.text_width}})) {}

  std::vector<float> patch_weights() const override { return weights_; }
  std::vector<float> patch_bias() const override { return bias_; }

  /// The learned grid is stretched over the picture's, corner to corner, and interpolated linearly.
  void add_position(const RowKernels& kernels, GridSize grid, size_t line, size_t column, float* patch) const override {
    std::vector<float> weighted(width_);
    for (const auto& [learned_line, line_weight] : neighbours(line, grid.height)) {
      for (const auto& [learned_column, column_weight] : neighbours(column, grid.width)) {
        const float* learned = &positions_[(learned_line * side_ + learned_column) * width_];
        kernels.scale(learned, line_weight * column_weight, width_, weighted.data());
        kernels.add(weighted.data(), width_, patch);
      }
    }
  }

  void project(Step& step, const Matrix& merged, const Matrix& vectors) const override {
    const Matrix hidden = step.scratch(merged.rows, merged_width_);
    step.multiply_gated(up_, Gate::gelu, merged, hidden);
    step.multiply(down_, hidden, {vectors});
  }

 private:
  static constexpr TensorName kPositions{"model.visual.pos_embed.weight", "position_embd.weight"};

  /// The two learned places around place `index` of `count`, each with its weight.
  std::array<std::pair<size_t, float>, 2> neighbours(size_t index, size_t count) const {
    const float exact = static_cast<float>(index * (side_ - 1)) / static_cast<float>(std::max<size_t>(count - 1, 1));
    const size_t below = std::min(static_cast<size_t>(exact), side_ - 1);
    const float beyond = exact - static_cast<float>(below);
    return {{{below, 1 - beyond}, {std::min(below + 1, side_ - 1), beyond}}};
  }

  size_t width_;
  size_t merged_width_;
  size_t side_;  ///< Of the learned grid.
  std::vector<float> weights_;
  const Parameter& bias_;
  const Parameter& positions_;  ///< [line, column, width]
  const Projections& up_;       ///< [merged width, merged width]
  const Projections& down_;     ///< [text width, merged width]
};

}  // namespace

/// An encoder over the whole picture with learned positions and RoPE, and an FFN on each 2 by 2 patches.
extern constexpr TowerFamily kQwen35{
    .stack = {.name = "qwen35",
              .model_types = {"qwen3_5", "qwen3_5_moe"},
              .classes = {},
              .gguf_architectures = {"qwen3vl_merger"},
              .defaults = R"({"hidden_size": 1152, "intermediate_size": 4304, "num_hidden_layers": 27,
                              "num_attention_heads": 16, "patch_size": 16, "spatial_merge_size": 2, "rope_theta": 10000})",
              .add_blocks = add_qwen_tower_blocks,
              .final_norm = {"model.visual.merger.norm", "post_ln"},
              .layer_prefix = "model.visual.blocks.",
              .older_keys = kQwenTowerKeys,
              .is_tower = true},
    .text_families = {"qwen35", "qwen35moe"},
    .marker = kQwenMarker,
    .row_token = "<|image_pad|>",
    .refine = refine_qwen_tower,
    .lay_out = lay_out_qwen,
    .bind_ends = [](Binder& binder, const TowerDesign& design) -> std::unique_ptr<const TowerEnds> {
      return std::make_unique<QwenEnds>(binder, design);
    },
};

}  // namespace lowbit::towers

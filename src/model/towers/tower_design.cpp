#include "model/towers/tower_design.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/exact_math.h"
#include "base/float_mode.h"
#include "base/names.h"
#include "io/printable.h"
#include "io/tower_source.h"
#include "model/load/read_config.h"
#include "model/load/read_spec.h"

namespace lowbit {

namespace towers {
// NOLINTNEXTLINE(readability-redundant-declaration): only a unity build has seen the definitions.
extern const TowerFamily kGemma4, kQwen35, kSmolVlm;
}  // namespace towers

namespace {

constexpr const TowerFamily* kTowerFamilies[] = {&towers::kGemma4, &towers::kQwen35, &towers::kSmolVlm};

/// Well above any real tower. They bound what is allocated before the tensors' shapes confirm the settings.
constexpr size_t kMostTowerLayers = 256;
constexpr size_t kLongestPatchSide = 64;
constexpr size_t kLongestMergeSide = 16;

/// An mmproj file's keys, after "clip.vision.", and the JSON pointers of the same settings in a folder.
constexpr std::pair<const char*, const char*> kMmprojKeys[] = {{"embedding_length", "/hidden_size"},
                                                               {"feed_forward_length", "/intermediate_size"},
                                                               {"block_count", "/num_hidden_layers"},
                                                               {"attention.head_count", "/num_attention_heads"},
                                                               {"attention.layer_norm_epsilon", "/layer_norm_eps"},
                                                               {"patch_size", "/patch_size"},
                                                               {"image_size", "/image_size"},
                                                               {"projection_dim", "/text_width"},
                                                               {"projector.scale_factor", "/scale_factor"},
                                                               {"spatial_merge_size", "/spatial_merge_size"},
                                                               {"preproc_image_size", "/size/longest_edge"}};

/// A server's clients see these errors, so they name no folder.
std::string origin_of(const Checkpoint& checkpoint) {
  return checkpoint.container() == Container::gguf ? checkpoint.path().filename().string() : "the model";
}

Config read_mmproj_config(const Checkpoint& checkpoint) {
  const Metadata& metadata = checkpoint.metadata();
  const std::string origin = origin_of(checkpoint);
  auto type = metadata.string("clip.vision.projector_type");
  if (!type) type = metadata.string("clip.projector_type");
  if (!type) fail("{} is not an mmproj file with a vision tower", origin);
  Json config = {{"gguf_architecture", *type}};
  for (const auto& [key, setting] : kMmprojKeys) {
    if (const auto value = metadata.number(fmt::format("clip.vision.{}", key)))
      config[Json::json_pointer(setting)] = *value;
  }
  for (const char* key : {"image_mean", "image_std"}) {
    if (const auto values = metadata.numbers(fmt::format("clip.vision.{}", key))) config[key] = *values;
  }
  return {std::move(config), origin};
}

/// Newer folders have the processor's settings in a section of processor_config.json.
Config read_processor_config(const Checkpoint& checkpoint) {
  for (const char* name : kProcessorFiles) {
    const Json file = checkpoint.read_json(name);
    const Json& settings = name == kProcessorFiles[0] ? member(file, "image_processor") : file;
    if (!settings.is_null()) return {settings, origin_of(checkpoint)};
  }
  fail("{} lacks {}, which says how to prepare a picture; download it", origin_of(checkpoint), kProcessorFiles[1]);
}

const TowerFamily& find_tower_family(const Config& config) {
  const std::string type = config.text(config.from_gguf() ? "gguf_architecture" : "model_type").value_or("");
  for (const TowerFamily* family : kTowerFamilies) {
    const auto& types = config.from_gguf() ? family->stack.gguf_architectures : family->stack.model_types;
    if (!type.empty() && std::ranges::count(types, type) != 0) return *family;
  }
  fail_on(ErrorCode::unsupported, "", "{} has a vision tower of the unknown kind '{}'; pictures work with {}",
          config.origin(), printable(type),
          list_names(kTowerFamilies, [](const TowerFamily* family) { return family->stack.name; }));
}

ModelSpec read_tower_spec(const Config& config, const Family& family) {
  ModelSpec spec;
  spec.family = family.name;
  spec.width = config.size("hidden_size");
  spec.ffn_width = config.size("intermediate_size");
  spec.heads = spec.kv_heads = config.size("num_attention_heads");
  if (config.size("num_key_value_heads", spec.heads) != spec.heads)
    config.reject("num_key_value_heads", "one per head");
  spec.head_size = config.size("head_dim", spec.width / spec.heads);
  check_head_size(config, spec.head_size);
  spec.norm_epsilon = config.positive("layer_norm_eps", 1e-6F);
  spec.attention_scale = 1 / std::sqrt(static_cast<float>(spec.head_size));
  spec.gate = Gate::gelu_tanh;
  if (config.has("hidden_act") && !config.says("hidden_act", "gelu_pytorch_tanh"))
    config.reject("hidden_act", "gelu_pytorch_tanh");
  spec.is_bidirectional = spec.has_layer_norms = true;
  const size_t layers = config.size("num_hidden_layers");
  if (layers > kMostTowerLayers) config.reject("num_hidden_layers", fmt::format("at most {}", kMostTowerLayers));
  spec.layers.assign(layers, {.rope = std::nullopt, .shape = {spec.ffn_width, spec.kv_heads, spec.head_size}});
  return spec;
}

void read_pixel_settings(TowerDesign& design) {
  const Config& config = design.config;
  for (const char* key : {"do_resize", "do_rescale"}) {
    if (!config.flag(key).value_or(true)) config.reject(key, "true");
  }
  if (config.positive("rescale_factor", 1.0F / 255) != 1.0F / 255) config.reject("rescale_factor", "1 / 255");
  const size_t filter = config.size("resample", static_cast<size_t>(design.filter));
  if (filter > static_cast<size_t>(ResizeFilter::bicubic)) config.reject("resample", "1, 2 or 3");
  design.filter = static_cast<ResizeFilter>(filter);

  const bool normalizes = config.flag("do_normalize").value_or(true);
  const auto means = config.numbers("image_mean", kColorChannels);
  const auto deviations = config.numbers("image_std", kColorChannels);
  if (!means) config.reject("image_mean", "three numbers");
  if (!deviations || std::ranges::min(*deviations) <= 0) config.reject("image_std", "three numbers above zero");
  for (size_t channel = 0; channel < kColorChannels; ++channel) {
    for (int byte = 0; byte < 256; ++byte) {
      const auto level = static_cast<float>(byte * (1.0 / 255));
      design.levels[channel][byte] = normalizes ? (level - (*means)[channel]) / (*deviations)[channel] : level;
    }
  }
}

}  // namespace

TowerDesign TowerDesign::read(const Checkpoint& checkpoint) {
  const StandardFloatMode mode;
  const bool is_mmproj = checkpoint.container() == Container::gguf;
  const Config whole =
      is_mmproj ? read_mmproj_config(checkpoint) : Config(checkpoint.read_json("config.json"), origin_of(checkpoint));
  const TowerFamily& family = find_tower_family(whole);
  Config config = whole;
  if (!is_mmproj) {
    config = read_processor_config(checkpoint)
                 .over(whole.section("vision_config"))
                 .over(whole.only("scale_factor", "scale_factor"))
                 .over(whole.section("text_config").only("hidden_size", "text_width"));
  }
  for (const auto& [older, usual] : family.stack.older_keys) config = config.over(config.only(older, usual));
  config = config.over(parse_config(family.stack.defaults));

  TowerDesign design{&family, config, read_tower_spec(config, family.stack), config.size("patch_size")};
  if (design.patch > kLongestPatchSide) config.reject("patch_size", fmt::format("at most {}", kLongestPatchSide));
  design.text_width = config.size("text_width");
  read_pixel_settings(design);
  family.refine(design);
  if (design.merge > kLongestMergeSide)
    fail("{} merges over {} patches along a side; use another model", config.origin(), kLongestMergeSide);
  return design;
}

void TowerDesign::check_serves(const ModelSpec& text) const {
  if (std::ranges::count(family->text_families, text.family) != 0 && text_width == text.width) return;
  fail("{} has a tower for a {} model of width {}, and this is a {} model of width {}; use the model's own mmproj file",
       config.origin(), family->text_families[0], text_width, text.family, text.width);
}

void TowerDesign::set_axial_rope(uint8_t first_axis, uint8_t second_axis) {
  if (spec.head_size % 4 != 0) config.reject("num_attention_heads", "heads whose size is a multiple of 4");
  const float base = config.section("rope_parameters").positive("rope_theta", config.number("rope_theta"));
  if (base <= 1) config.reject("rope_parameters", "a rope_theta above one");
  RopeSpec& rope = spec.ropes.emplace_back();
  const size_t pairs = spec.head_size / 4;
  for (const uint8_t axis : {first_axis, second_axis}) {
    for (size_t pair = 0; pair < pairs; ++pair) {
      const float exponent = static_cast<float>(pair) / static_cast<float>(pairs);
      rope.rope.frequencies.push_back(1 / static_cast<float>(exact::exp(exponent * exact::log(base))));
      rope.axes.push_back(axis);
    }
  }
  for (LayerSpec& layer : spec.layers) layer.rope = 0;
}

bool has_tower_family(std::string_view text_family) {
  return std::ranges::any_of(kTowerFamilies, [&](const TowerFamily* family) {
    return std::ranges::count(family->text_families, text_family) != 0;
  });
}

}  // namespace lowbit

#include "model/load/read_config.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/catalog.h"
#include "io/checkpoint.h"
#include "io/printable.h"
#include "model/family.h"

namespace lowbit {
namespace {

enum class Kind {
  number,
  number_unless_zero,  ///< A zero stands for the default.
  same_in_each_layer,  ///< A number, or a list with one for each layer.
  flag,
  text,
  local_layers,
  ignored
};

/// A GGUF key without its architecture prefix, and the JSON pointer of the same setting in config.json.
struct Translation {
  std::string_view gguf;
  const char* config;
  Kind kind = Kind::number;
};

constexpr Translation kKeys[] = {
    {"block_count", "/num_hidden_layers"},
    {"nextn_predict_layers", "/nextn_layers"},
    {"context_length", "/max_position_embeddings"},
    {"embedding_length", "/hidden_size"},
    {"feed_forward_length", "/intermediate_size", Kind::same_in_each_layer},
    {"expert_count", "/num_local_experts"},
    {"expert_used_count", "/num_experts_per_tok"},
    {"expert_feed_forward_length", "/moe_intermediate_size", Kind::same_in_each_layer},
    {"attn_logit_softcapping", "/attn_logit_softcapping"},
    {"final_logit_softcapping", "/final_logit_softcapping"},
    {"attention.causal", "/is_causal", Kind::flag},
    {"attention.head_count", "/num_attention_heads", Kind::same_in_each_layer},
    {"attention.head_count_kv", "/num_key_value_heads", Kind::same_in_each_layer},
    {"attention.key_length", "/head_dim"},
    {"attention.value_length", "", Kind::ignored},  // The shapes of the tensors are checked instead.
    {"attention.key_length_swa", "", Kind::ignored},
    {"attention.value_length_swa", "", Kind::ignored},
    {"attention.layer_norm_rms_epsilon", "/rms_norm_eps"},
    {"attention.layer_norm_epsilon", "/layer_norm_eps"},
    {"attention.scale", "/attention_multiplier", Kind::number_unless_zero},
    {"attention.sliding_window", "/sliding_window"},
    {"attention.sliding_window_pattern", "/sliding_window_pattern", Kind::local_layers},
    {"attention.rope_pattern", "/no_rope_layers"},
    {"rope.dimension_count", "/rotary_dim"},
    {"rope.freq_base", "/rope_theta"},
    {"rope.freq_base_swa", "/rope_local_base_freq"},
    {"rope.scaling.type", "/rope_scaling/rope_type", Kind::text},
    {"rope.scaling.factor", "/rope_scaling/factor", Kind::number_unless_zero},
    {"rope.scale_linear", "/rope_scaling/factor", Kind::number_unless_zero},
    {"rope.scaling.finetuned", "", Kind::ignored},
    {"rope.scaling.original_context_length", "/rope_scaling/original_max_position_embeddings",
     Kind::number_unless_zero},
    // This scales RoPE's sines and cosines on top of any other scaling. config.json has no such key.
    {"rope.scaling.attn_factor", "/rope_magnitude"},
    {"rope.scaling.yarn_attn_factor", "/rope_scaling/attention_factor"},
    {"rope.scaling.yarn_beta_fast", "/rope_scaling/beta_fast"},
    {"rope.scaling.yarn_beta_slow", "/rope_scaling/beta_slow"},
    {"rope.scaling.yarn_truncate", "/rope_scaling/truncate", Kind::flag},
};

/// Unsupported settings, each with a value at which it has no effect.
constexpr std::pair<std::string_view, double> kNoOpSettings[] = {{"attention.clamp_kqv", 0},
                                                                 {"attention.max_alibi_bias", 0},
                                                                 {"rope.scaling.yarn_ext_factor", 1},
                                                                 {"rope.scaling.yarn_log_multiplier", 0},
                                                                 {"embedding_scale", 0},
                                                                 {"logit_scale", 0},
                                                                 {"logit_scale", 1},
                                                                 {"residual_scale", 0},
                                                                 {"residual_scale", 1}};

constexpr Translation kSettingTensors[] = {
    {"rope_freqs.weight", "/rope_scaling/rope_freqs"},
    {"rope_factors_long.weight", "/rope_scaling/long_factor"},
    {"rope_factors_short.weight", "/rope_scaling/short_factor"},
};
/// A list has an entry for each layer, or for each pair of a head's dimensions.
constexpr size_t kLongestSettingList = 4096;

std::vector<int64_t> read_setting_list(const Metadata& metadata, std::string_view key) {
  std::vector<int64_t> list = *metadata.integers(key);
  if (list.size() > kLongestSettingList) {
    fail("the GGUF key {} has {} elements, and the limit is {}; convert the model again", printable(key), list.size(),
         kLongestSettingList);
  }
  return list;
}

bool is_short_float_list(const Tensor& tensor) {
  const Format* format = tensor.format;
  return tensor.shape.size() == 1 && tensor.shape[0] <= kLongestSettingList &&
         (format == &formats::kF32 || format == &formats::kF16 || format == &formats::kBF16);
}

int64_t read_common_value(const Metadata& metadata, std::string_view key) {
  const std::vector<int64_t> list = read_setting_list(metadata, key);
  if (list.empty() || std::ranges::min(list) != std::ranges::max(list)) {
    fail("the GGUF key {} differs from layer to layer; use a model whose layers have one shape", printable(key));
  }
  return list[0];
}

void translate(const Metadata& metadata, std::string_view key, const Translation& translation, Json& config) {
  if (translation.kind == Kind::ignored) return;
  if (translation.kind == Kind::number_unless_zero && metadata.number(key) == 0) return;
  if (translation.kind == Kind::local_layers && metadata.is_array(key)) {
    const std::vector<int64_t> locals = read_setting_list(metadata, key);
    for (const int64_t local : locals) config["layer_types"].push_back(local ? "sliding_attention" : "full_attention");
    return;
  }
  Json& value = config[Json::json_pointer(translation.config)];
  if (translation.kind == Kind::flag) {
    value = *metadata.boolean(key);
  } else if (translation.kind == Kind::text) {
    value = std::string(*metadata.string(key));
  } else if (translation.kind == Kind::same_in_each_layer && metadata.is_array(key)) {
    value = read_common_value(metadata, key);
  } else if (metadata.is_array(key)) {
    value = read_setting_list(metadata, key);
  } else {
    value = *metadata.number(key);
  }
}

/// Whether an unknown key is of a kind that changes the logits. Other unknown keys are ignored.
bool changes_answer(std::string_view setting) {
  return setting.starts_with("attention.") || setting.starts_with("rope.") || setting == "expert_gating_func" ||
         setting == "expert_weights_norm" || setting.ends_with("_scale");
}

bool is_idle(const Metadata& metadata, std::string_view key, std::string_view setting) {
  return std::ranges::any_of(
      kNoOpSettings, [&](const auto& idle) { return idle.first == setting && metadata.number(key) == idle.second; });
}

/// Fills in llama.cpp's defaults for the RoPE keys that a file omits, under config.json's names.
void complete_rope_scaling(Json& config, std::string_view unstated_type, const std::string& origin) {
  if (!config.contains("rope_scaling")) return;
  const Json magnitude = config.value("rope_magnitude", Json(1));
  Json& scaling = config["rope_scaling"];
  scaling.emplace("rope_type", unstated_type);
  scaling.emplace("factor", 1);
  if (!scaling.contains("long_factor") && !scaling.contains("short_factor")) return;
  if (scaling["factor"] != 1 && scaling["rope_type"] != "none") {
    fail("{} has both LongRoPE's factors and a rope.scaling.factor; convert the model again", origin);
  }
  scaling["rope_type"] = "longrope";
  scaling["attention_factor"] = magnitude;
}

Config read_gguf_config(const Checkpoint& checkpoint) {
  const std::string origin = checkpoint.path().string();
  const Metadata& metadata = checkpoint.metadata();
  const auto architecture = metadata.string("general.architecture");
  if (!architecture) fail("{} names no architecture (general.architecture); convert the model again", origin);
  const std::string prefix = std::string(*architecture) + '.';
  const Family* family = find_gguf_family(*architecture);
  const auto own_keys = family != nullptr ? family->gguf_keys : std::span<const FamilyKey>();

  // These values override the family's Hugging Face defaults, since an absent key means something else in GGUF.
  Json config = {{"gguf_architecture", std::string(*architecture)},
                 {"tie_word_embeddings", true},
                 {"rope_theta", 10000},
                 {"head_dim", nullptr},
                 {"num_key_value_heads", nullptr},
                 {"sliding_window", nullptr}};
  for (const auto& [key, entry] : metadata.entries()) {
    const std::string_view setting = key.starts_with(prefix) ? key.substr(prefix.size()) : "";
    const auto* translation = std::ranges::find(kKeys, setting, &Translation::gguf);
    const auto own = std::ranges::find(own_keys, setting, &FamilyKey::gguf);
    if (own != own_keys.end()) {
      const Kind kind = own->is_flag ? Kind::flag : metadata.is_array(key) ? Kind::number : Kind::number_unless_zero;
      translate(metadata, key, {own->gguf, fmt::format("/{}", own->config).c_str(), kind}, config);
    } else if (translation != std::end(kKeys)) {
      translate(metadata, key, *translation, config);
    } else if (changes_answer(setting) && !is_idle(metadata, key, setting)) {
      config["unknown_setting"] = std::string(key);
    }
  }
  for (const Translation& translation : kSettingTensors) {
    const Tensor* tensor = checkpoint.find_tensor(translation.gguf);
    if (tensor == nullptr) continue;
    if (!is_short_float_list(*tensor)) {
      fail("tensor '{}' in {} is not a short list of numbers; convert the model again", tensor->name, origin);
    }
    std::vector<float> values(tensor->shape[0]);
    tensor->format->decode(tensor->bytes.data(), values.size(), values.data());
    config[Json::json_pointer(translation.config)] = values;
  }
  // Ollama's gpt-oss and LFM2 files may omit or misstate the FFN's width, so it is also read from a tensor's shape.
  for (const char* name : {"blk.0.ffn_gate_exps.weight", "blk.0.ffn_gate.weight"}) {
    const Tensor* gate = checkpoint.find_tensor(name);
    if (gate != nullptr && gate->holds_matrices()) config["first_gate_rows"] = gate->shape[gate->shape.size() - 2];
  }
  complete_rope_scaling(config, family != nullptr ? family->gguf_rope_scaling : "linear", origin);
  return {std::move(config), origin};
}

Config read_folder_config(const Checkpoint& checkpoint) {
  const Config whole(checkpoint.read_json("config.json"), (checkpoint.path() / "config.json").string());
  const Config text = whole.section("text_config").over(whole);
  // SmolVLM's settings name a class for its language model that transformers never had.
  const bool is_smolvlm = whole.says("model_type", "idefics3") || whole.says("model_type", "smolvlm");
  return is_smolvlm ? Config({{"architectures", Json::array()}}, text.origin()).over(text) : text;
}

}  // namespace

Config read_config(const Checkpoint& checkpoint) {
  return checkpoint.container() == Container::gguf ? read_gguf_config(checkpoint) : read_folder_config(checkpoint);
}

bool is_setting_tensor(std::string_view name) {
  return std::ranges::count(kSettingTensors, name, &Translation::gguf) > 0;
}

std::string_view gguf_name_of(std::string_view setting) {
  for (const auto table : {std::span<const Translation>(kKeys), std::span<const Translation>(kSettingTensors)}) {
    for (const Translation& translation : table) {
      if (translation.config == setting) return translation.gguf;
    }
  }
  fail("GGUF has no key for the setting {}", setting);
}

Config parse_config(std::string_view json) {
  return {parse_json(json, "the built-in settings"), "the built-in settings"};
}

}  // namespace lowbit

#include "model/load/write_config.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "model/load/read_config.h"
#include "model/load/read_spec.h"
#include "model/load/rope_scaling.h"

namespace lowbit {
namespace {

[[noreturn]] void refuse(const ModelPlan& plan, std::string_view setting) {
  fail("GGUF cannot express the {} of this {} model; keep the packed file, or the original folder", setting,
       plan.family.name);
}

std::string architecture_of(const Family& family) {
  return std::string(family.gguf_architectures[0].empty() ? "llama" : family.gguf_architectures[0]);
}

Json rope_scaling(const ModelPlan& plan, const StatedRope& rope) {
  const Config& settings = rope.settings;
  const RopeSpec& spec = plan.spec.ropes[0];
  const std::string architecture = architecture_of(plan.family);
  Json scaling = Json::object();
  if (!rope.divisors.empty()) {
    if (architecture != "llama" && architecture != "gemma4" && architecture != "lfm3")
      refuse(plan, rope.kind + " RoPE scaling");
    scaling["rope_freqs"] = rope.divisors;
  } else if (spec.long_rope) {
    // llama.cpp uses the factors of these two architectures alone, and Llama's only if the type is stated.
    if (architecture != "llama" && architecture != "phi3") refuse(plan, "LongRoPE scaling");
    scaling["rope_type"] = "longrope";
    scaling["original_max_position_embeddings"] = spec.longest_short_context;
    for (const char* key : {"long_factor", "short_factor"}) scaling[key] = *settings.numbers(key, spec.rope.pairs());
  } else if (rope.kind == "linear") {
    scaling["rope_type"] = rope.kind;
    scaling["factor"] = settings.positive("factor");
  } else if (rope.kind == "yarn") {
    const size_t context = settings.size("max_position_embeddings");
    const size_t original = settings.size("original_max_position_embeddings", context);
    scaling["rope_type"] = rope.kind;
    scaling["factor"] = settings.positive("factor", static_cast<float>(context) / static_cast<float>(original));
    scaling["original_max_position_embeddings"] = original;
  } else if (architecture == "phi3") {
    scaling["original_max_position_embeddings"] = settings.size("original_max_position_embeddings");
  }
  return scaling;
}

/// What llama.cpp reads from a file, under the names of config.json.
Json gguf_settings(const ModelPlan& plan) {
  const ModelSpec& spec = plan.spec;
  const StatedRope rope = stated_rope(plan.config, spec.head_size);
  Json settings = Json::object();
  settings["num_hidden_layers"] = spec.layers.size();
  if (plan.stack->prediction_layer) {
    settings["num_hidden_layers"] = spec.layers.size() + 1;
    settings["nextn_layers"] = 1;
  }
  settings["max_position_embeddings"] = spec.trained_context;
  settings["hidden_size"] = spec.width;
  settings["intermediate_size"] = spec.ffn_width;
  settings["num_attention_heads"] = spec.heads;
  settings["num_key_value_heads"] = spec.kv_heads;
  settings["head_dim"] = spec.head_size;
  settings[spec.has_layer_norms ? "layer_norm_eps" : "rms_norm_eps"] = spec.norm_epsilon;
  if (spec.is_bidirectional) settings["is_causal"] = false;
  settings["rotary_dim"] = 2 * spec.ropes[0].rope.pairs();
  settings["rope_theta"] = rope.base;
  settings["rope_scaling"] = rope_scaling(plan, rope);
  if (spec.ropes[0].long_rope) settings["rope_magnitude"] = spec.ropes[0].rope.magnitude;
  if (spec.logit_cap != 0) settings["final_logit_softcapping"] = spec.logit_cap;
  if (spec.experts.count != 0) {
    settings["num_local_experts"] = spec.experts.count;
    settings["num_experts_per_tok"] = spec.experts.used;
    if (plan.config.has("moe_intermediate_size")) settings["moe_intermediate_size"] = spec.experts.width;
  }
  if (spec.ropes.size() > 1) {
    settings["rope_local_base_freq"] = stated_rope(plan.config, spec.head_size, "sliding_attention").base;
  }
  if (plan.family.gguf_records_window) {
    settings["sliding_window"] = std::ranges::max(spec.layers, {}, &LayerSpec::window).window;
  }
  if (plan.family.add_gguf_settings != nullptr) plan.family.add_gguf_settings(plan.config, spec, settings);
  return settings;
}

/// Reads the settings back, to see that they make the same model.
void check_complete(const ModelPlan& plan, Json settings) {
  settings["gguf_architecture"] = architecture_of(plan.family);
  if (!settings.contains("sliding_window")) settings["sliding_window"] = nullptr;
  // read_config puts LongRoPE's magnitude under this key.
  if (plan.spec.ropes[0].long_rope) settings["rope_scaling"]["attention_factor"] = plan.spec.ropes[0].rope.magnitude;
  const Family& family = gguf_family(plan.family);
  const ModelSpec& ours = plan.spec;
  const ModelSpec theirs = read_spec(Config(std::move(settings), "GGUF").over(parse_config(family.defaults)), family);

  const auto same = [](const auto& a, const auto& b, auto member) {
    return std::ranges::equal(a, b, {}, member, member);
  };
  if (!same(ours.layers, theirs.layers, &LayerSpec::window)) refuse(plan, "sliding window");
  if (!same(ours.layers, theirs.layers, &LayerSpec::rope)) refuse(plan, "choice of layers with RoPE");
  if (!same(ours.ropes, theirs.ropes, &RopeSpec::rope) || !same(ours.ropes, theirs.ropes, &RopeSpec::long_rope)) {
    refuse(plan, "RoPE scaling");
  }
  if (!same(ours.layers, theirs.layers, &LayerSpec::has_experts)) refuse(plan, "layers without experts");
  if (ours.experts.weight_scale != theirs.experts.weight_scale) refuse(plan, "routed_scaling_factor");
  if (ours.experts != theirs.experts) refuse(plan, "experts' weights without norm_topk_prob");
  if (ours.attention_scale != theirs.attention_scale) refuse(plan, "attention scale");
  if (is_ternary_folder(plan.config)) refuse(plan, "ternary weights with one f32 scale");
  if (ours.gate != theirs.gate) refuse(plan, "activation function");
}

/// GGUF's lists of layers are of flags, and its other lists of integers.
void add_list(const std::string& key, const Json& list, GgufWriter& gguf) {
  if (!key.ends_with("_layers") && !key.ends_with("_pattern"))
    return gguf.add_array(key, list.get<std::vector<int32_t>>());
  std::vector<bool> flags;
  flags.reserve(list.size());
  for (const Json& item : list) flags.push_back(item == 1 || item == "sliding_attention");
  gguf.add_array(key, flags);
}

}  // namespace

const Family& gguf_family(const Family& family) {
  return find_family(Config({{"gguf_architecture", architecture_of(family)}}, "GGUF"));
}

SettingTensors write_gguf_config(const ModelPlan& plan, GgufWriter& gguf) {
  const Json settings = gguf_settings(plan);
  check_complete(plan, settings);

  const std::string architecture = architecture_of(plan.family);
  gguf.add_string("general.architecture", architecture);
  gguf.add_u32(architecture + ".vocab_size", static_cast<uint32_t>(plan.spec.vocabulary));
  gguf.add_u32(architecture + ".attention.value_length", static_cast<uint32_t>(plan.spec.head_size));
  // llama.cpp does not read this list, which is why check_complete must pass without it.
  if (plan.config.has("no_rope_layer_interval")) {
    std::vector<bool> has_rope;
    has_rope.reserve(plan.spec.layers.size());
    for (const LayerSpec& layer : plan.spec.layers) has_rope.push_back(layer.rope.has_value());
    gguf.add_array(fmt::format("{}.{}", architecture, gguf_name_of("/no_rope_layers")), has_rope);
  }
  SettingTensors tensors;
  const auto add = [&](const std::string& pointer, const Json& value) {
    const auto own = std::ranges::find(plan.family.gguf_keys, pointer.substr(1), &FamilyKey::config);
    const std::string_view common = pointer == "/layer_types" ? "/sliding_window_pattern" : std::string_view(pointer);
    const std::string name(own != plan.family.gguf_keys.end() ? own->gguf : gguf_name_of(common));
    const std::string key = fmt::format("{}.{}", architecture, name);
    if (is_setting_tensor(name)) {
      tensors.emplace_back(name, value.get<std::vector<float>>());
    } else if (value.is_array()) {
      add_list(key, value, gguf);
    }
    if (value.is_boolean()) gguf.add_bool(key, value.get<bool>());
    if (value.is_string()) gguf.add_string(key, value.get<std::string>());
    if (value.is_number_float()) gguf.add_f32(key, value.get<float>());
    if (value.is_number_integer()) gguf.add_u32(key, value.get<uint32_t>());
  };
  for (const auto& item : settings.items()) {
    if (!item.value().is_object()) add("/" + item.key(), item.value());
  }
  for (const auto& item : settings.at("rope_scaling").items()) add("/rope_scaling/" + item.key(), item.value());
  return tensors;
}

}  // namespace lowbit

#include "io/adapter_checkpoint.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/gguf.h"
#include "io/json.h"
#include "io/model_folder.h"
#include "io/printable.h"
#include "io/safetensors.h"
#include "io/text_file.h"

namespace lowbit {

AdapterCheckpoint::AdapterCheckpoint(const std::filesystem::path& path) : origin_(path.string()) {
  if (!has_model_file(path)) fail("the adapter {} does not exist; check the path", origin_);
  const bool is_in_folder = path.extension() == ".safetensors" || path.extension() == ".json";
  if (is_in_folder || std::filesystem::is_directory(path)) {
    const std::filesystem::path folder = is_in_folder ? path.parent_path() : path;
    read_folder(folder, path.extension() == ".safetensors" ? path : folder / "adapter_model.safetensors");
  } else {
    read_gguf(path);
  }
  if (factors_.empty()) fail("the adapter {} has no tensors; save it again", origin_);
}

void AdapterCheckpoint::read_folder(const std::filesystem::path& folder, const std::filesystem::path& weights) {
  const std::string name = (folder / "adapter_config.json").string();
  const std::optional<std::string> text = read_model_file(name);
  if (!text) fail("{} is no PEFT adapter, since it has no adapter_config.json", origin_);
  const Json config = parse_json(decode_text(*text, name), name);
  const auto refuse = [&](const char* key) {
    fail("{} sets {} to {}, and lowbit applies only plain LoRA; merge the adapter with merge_and_unload", name, key,
         printable(member(config, key).dump()));
  };
  if (member(config, "peft_type") != "LORA") refuse("peft_type");
  for (const char* key : {"use_dora", "use_qalora", "fan_in_fan_out", "alora_invocation_tokens", "layer_replication",
                          "arrow_config", "use_bdlora"}) {
    if (!member(config, key).is_null() && member(config, key) != false) refuse(key);
  }
  // These change the base model's weights as well.
  if (const Json& start = member(config, "init_lora_weights"); start.is_string()) {
    for (const char* method : {"pissa", "olora", "corda", "loftq", "lora_ga"}) {
      if (start.get_ref<const std::string&>().starts_with(method)) refuse("init_lora_weights");
    }
  }
  if (!member(config, "lora_alpha").is_number()) refuse("lora_alpha");
  alpha_ = member(config, "lora_alpha").get<double>();
  divides_by_root_ = member(config, "use_rslora") == true;
  for (const auto& item : member(config, "alpha_pattern").items()) {
    // A key is a regular expression. Those that are the end of a name are understood.
    if (!item.value().is_number() || item.key().find_first_of("\\^$*+?|([{") != std::string::npos)
      refuse("alpha_pattern");
    alphas_by_name_.emplace_back('.' + item.key(), item.value().get<double>());
  }

  if (!has_model_file(weights))
    fail("{} has no adapter_model.safetensors; save the adapter with safe_serialization", origin_);
  files_.tensors = read_safetensors(files_.files.emplace_back(weights).bytes(), weights.string());
  pair_tensors(".lora_A.weight", ".lora_B.weight");
}

void AdapterCheckpoint::read_gguf(const std::filesystem::path& file) {
  files_ = open_gguf(file, Parts::everything);
  const Metadata& metadata = files_.gguf_headers.front().metadata;
  if (metadata.string("general.type") != "adapter" || metadata.string("adapter.type") != "lora")
    fail("{} is a GGUF file, but no LoRA adapter", origin_);
  if (metadata.contains("adapter.alora.invocation_tokens"))
    fail("{} is an activated LoRA, and lowbit applies only plain ones", origin_);
  if (metadata.number("adapter.lora.alpha").value_or(0) != 0) alpha_ = metadata.number("adapter.lora.alpha");
  pair_tensors(".weight.lora_a", ".weight.lora_b");
}

void AdapterCheckpoint::pair_tensors(std::string_view a_ending, std::string_view b_ending) {
  constexpr std::string_view kPeftPrefix = "base_model.";
  for (const Tensor& tensor : files_.tensors) {
    std::string_view name = tensor.name;
    const bool is_a = name.ends_with(a_ending);
    if ((!is_a && !name.ends_with(b_ending)) || tensor.format == nullptr || tensor.format->holds_trits() ||
        tensor.shape.size() != 2) {
      fail("tensor '{}' of the adapter {} is no LoRA factor of one matrix; merge the adapter with merge_and_unload",
           printable(name), origin_);
    }
    name.remove_suffix(a_ending.size());
    if (name.starts_with(kPeftPrefix)) name.remove_prefix(kPeftPrefix.size());
    Factors& factors = factors_[std::string(name)];
    (is_a ? factors.a : factors.b) = &tensor;
  }
  for (const auto& [name, factors] : factors_) {
    if (factors.a != nullptr && factors.b != nullptr) continue;
    fail("tensor '{}' of the adapter {} lacks its other factor; save the adapter again",
         printable((factors.a != nullptr ? factors.a : factors.b)->name), origin_);
  }
}

std::string AdapterCheckpoint::architecture() const {
  return is_gguf() ? std::string(files_.gguf_headers.front().metadata.string("general.architecture").value_or("")) : "";
}

float AdapterCheckpoint::scale_for(const std::string& matrix, size_t rank) const {
  const auto own =
      std::ranges::find_if(alphas_by_name_, [&](const auto& entry) { return matrix.ends_with(entry.first); });
  const auto size = static_cast<double>(rank);
  const double alpha = own != alphas_by_name_.end() ? own->second : alpha_.value_or(size);
  return static_cast<float>(alpha / (divides_by_root_ ? std::sqrt(size) : size));
}

}  // namespace lowbit

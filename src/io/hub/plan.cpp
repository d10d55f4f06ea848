#include "io/hub/plan.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "io/folder_files.h"
#include "io/mmproj_name.h"
#include "io/model_folder.h"
#include "io/text_file.h"
#include "io/tower_source.h"

namespace lowbit::hub {
namespace {

constexpr const char* kSingleWeights = "model.safetensors";
constexpr const char* kShardIndex = "model.safetensors.index.json";

bool has_safetensors(const Files& files) {
  return files.contains("config.json") && (files.contains(kSingleWeights) || files.contains(kShardIndex));
}

Plan plan_gguf(const std::vector<GgufModel>& models, const Files& files, const Name& name) {
  const GgufModel& model = choose_gguf(models, files, name);
  Plan plan{.weights = model.parts, .entry = model.parts[0]};
  if (const auto mmproj = choose_mmproj(files, plan.entry)) plan.picture_files.push_back(*mmproj);
  const bool named_in_full = upper_case(name.selector).ends_with(".GGUF");
  size_t with_same_tag = 0;
  for (const GgufModel& other : models) with_same_tag += other.tag == model.tag;
  const bool named_by_tag = model.tag == upper_case(name.selector) && with_same_tag == 1 && !model.tag.empty();
  if (models.size() > 1 && !named_in_full && !named_by_tag) {
    plan.notice = fmt::format("taking {} of {} GGUF models; {}:TAG or :FILE takes another", plan.entry, models.size(),
                              name.repository);
  }
  return plan;
}

/// What the loader would take if the repository were a folder without model.safetensors or an index.
Files weights_by_name(const Files& files, const Name& name) {
  Files listed = files;
  std::erase_if(listed,
                [](const std::string& path) { return path.starts_with('.') || path.find('/') != std::string::npos; });
  const auto is_weights = [](const std::string& path) {
    return path.ends_with(".safetensors") || path.starts_with("pytorch_model.bin");
  };
  if (!files.contains("config.json") || std::ranges::none_of(listed, is_weights)) {
    fail("{} has neither GGUF files nor config.json with safetensors weights: use a repository that has one of them",
         name.repository);
  }
  return unindexed_shards(name.repository, listed);
}

/// The safetensors file or the index that the loader would start from, if there is one.
std::optional<std::string> weights_entry(const Files& files, const Name& name,
                                         const std::function<std::string(const std::string& path)>& read) {
  const auto is_safetensors = [](const std::string& path) { return path.ends_with(".safetensors"); };
  if (files.contains("config.json") && std::ranges::any_of(files, is_safetensors)) {
    if (auto named = weights_named_by_config(read("config.json"), name.repository + "/config.json")) return named;
  }
  if (!has_safetensors(files)) return std::nullopt;
  return files.contains(kSingleWeights) ? kSingleWeights : kShardIndex;
}

}  // namespace

Plan plan_model(const Files& files, const Name& name, Parts parts,
                const std::function<std::string(const std::string& path)>& read) {
  const auto models = gguf_models(files);
  if (!name.selector.empty() || (!models.empty() && !has_safetensors(files))) return plan_gguf(models, files, name);

  Plan plan{folder_files([&](const std::string& path) { return files.contains(path); })};
  for (const char* processor : kProcessorFiles) {
    if (files.contains(processor)) plan.picture_files.emplace_back(processor);
  }
  if (parts == Parts::text_only && !plan.small_files.empty()) return plan;
  if (files.contains("adapter_config.json") && !files.contains("config.json"))
    fail("{} is a LoRA adapter, not a model; download it, and use lowbit run MODEL --lora FOLDER", name.repository);
  refuse_adapter(name.repository, files);
  const std::optional<std::string> entry = weights_entry(files, name, read);
  Files weights;
  if (!entry) {
    weights = weights_by_name(files, name);
  } else if (!entry->ends_with(".json") || !files.contains(*entry)) {
    weights = {*entry};
  } else {
    plan.small_files.push_back(*entry);
    const std::string origin = name.repository + "/" + *entry;
    weights = parse_shard_index(decode_text(read(*entry), origin), origin);
  }
  for (const std::string& dense : module_weights([&](const std::string& path) { return files.contains(path); }))
    weights.insert(dense);
  for (const std::string& shard : weights) {
    if (!files.contains(shard)) fail("{} is missing the shard {}: use another repository", name.repository, shard);
    plan.weights.push_back(shard);
  }
  return plan;
}

}  // namespace lowbit::hub

#include "io/model_folder.h"

#include <algorithm>
#include <set>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/names.h"
#include "io/byte_reader.h"
#include "io/folder_files.h"
#include "io/foreign_file.h"
#include "io/printable.h"
#include "io/safetensors.h"
#include "io/shard_name.h"
#include "io/text_file.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

constexpr const char* kSingleFile = "model.safetensors";
constexpr const char* kIndexFile = "model.safetensors.index.json";

constexpr size_t kMaxShards = 4096;

/// Leaves out hidden files, such as the "._" twins that macOS makes.
Names list_folder(const fs::path& folder) {
  Names names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    std::string name = entry->path().filename().string();
    if (!name.starts_with('.')) names.insert(std::move(name));
  }
  if (error) fail("cannot read the folder {}: {}", folder.string(), error.message());
  return names;
}

/// The files with an extension, each set of shards standing as its first.
Names models_among(const Names& names, std::string_view extension) {
  Names models;
  for (const std::string& name : names) {
    if (!name.ends_with(extension)) continue;
    const std::optional<ShardName> shard = ShardName::parse(name);
    models.insert(shard ? shard->sibling(1) : name);
  }
  return models;
}

bool tokenizer_suffices(const Names& names, Parts parts) {
  return parts == Parts::text_only &&
         (names.contains("tokenizer.json") || names.contains("tokenizer.model") || names.contains("vocab.txt"));
}

/// Judges the name alone: the files of a hub snapshot are symbolic links that do lead elsewhere.
bool stays_inside_folder(const std::string& name) {
  const fs::path path = name;
  const auto is_control = [](char c) { return static_cast<unsigned char>(c) < ' '; };
  return !name.empty() && !path.has_root_path() && std::find(path.begin(), path.end(), "..") == path.end() &&
         std::none_of(name.begin(), name.end(), is_control);
}

WeightFiles open_shards(const fs::path& folder, const Names& shards) {
  if (shards.size() > kMaxShards)
    fail("{} has {} shards, and the limit is {}", folder.string(), shards.size(), kMaxShards);
  WeightFiles model;
  size_t header_bytes = 0;
  for (const std::string& name : shards) {
    const fs::path path = folder / name;
    const MappedFile& file = model.files.emplace_back(map_shard(path));
    header_bytes += safetensors_header(file.bytes(), path.string()).size();
    if (header_bytes > kMaxSafetensorsHeader) {
      fail("the shards of {} have headers over the limit of {} bytes in all", folder.string(), kMaxSafetensorsHeader);
    }
    for (Tensor& tensor : read_safetensors(file.bytes(), path.string())) model.tensors.push_back(std::move(tensor));
  }
  return model;
}

/// Whether an index may list this tensor though no shard has it. A stale index may list a RoPE table or the second name
/// of tied weights. If the model does need the tensor, loading reports it.
bool may_be_listed_in_vain(std::string_view tensor) {
  return tensor.ends_with("lm_head.weight") || tensor.ends_with("embed_tokens.weight") ||
         tensor.ends_with("rotary_emb.inv_freq");
}

WeightFiles open_indexed_shards(const fs::path& folder, const std::string& index_name) {
  const std::string origin = (folder / index_name).string();
  const Json index = parse_json(decode_text(read_model_file(origin).value_or(""), origin), origin);
  if (!index.contains("weight_map") || !index["weight_map"].is_object()) {
    fail("{} has no weight_map; download it again", origin);
  }
  Names shards;
  Names unseen;
  for (const auto& [tensor, shard] : index["weight_map"].get_ref<const Json::object_t&>()) {
    if (!shard.is_string() || !stays_inside_folder(shard.get<std::string>())) {
      fail("{} names {} as a shard, which is invalid or outside its folder; get the model from a source you trust",
           origin, printable(shard.dump()));
    }
    shards.insert(shard.get<std::string>());
    if (!may_be_listed_in_vain(tensor)) unseen.insert(tensor);
  }
  WeightFiles model = open_shards(folder, shards);
  for (const Tensor& tensor : model.tensors) unseen.erase(tensor.name);
  if (!unseen.empty()) {
    fail("{} lists tensor {}, which no shard holds; download the model again", origin, printable(*unseen.begin()));
  }
  return model;
}

[[noreturn]] void refuse_without_weights(const fs::path& folder, const Names& names) {
  if (names.contains("pytorch_model.bin") || names.contains("pytorch_model.bin.index.json")) {
    fail(
        "{} has its weights only as pytorch_model.bin; use a safetensors or GGUF version, or load the model in "
        "transformers and call save_pretrained",
        folder.string());
  }
  fail("{} has no weights; download its model.safetensors", folder.string());
}

WeightFiles open_main_weights(const fs::path& folder, const Names& names) {
  const fs::path config = folder / "config.json";
  if (const auto name = weights_named_by_config(read_model_file(config).value_or(""), config.string())) {
    if (!has_model_file(folder / *name)) {
      fail("{} is missing, and config.json names it as the weights; download it", (folder / *name).string());
    }
    return name->ends_with(".json") ? open_indexed_shards(folder, *name) : open_shards(folder, {*name});
  }
  if (names.contains(kSingleFile)) return open_shards(folder, {kSingleFile});
  if (names.contains(kIndexFile)) return open_indexed_shards(folder, kIndexFile);
  return open_shards(folder, unindexed_shards(folder, names));
}

}  // namespace

Names unindexed_shards(const fs::path& folder, const Names& names) {
  Names models = models_among(names, ".safetensors");
  if (models.empty()) refuse_without_weights(folder, names);
  const auto is_unusual = [](const std::string& name) { return !name.starts_with("model-"); };
  if (!std::all_of(models.begin(), models.end(), is_unusual)) std::erase_if(models, is_unusual);
  if (models.size() > 1) {
    fail("{} holds several sets of weights ({}); keep one, or add {}", folder.string(), list_names(models, printable),
         kIndexFile);
  }
  if (const std::optional<ShardName> first = ShardName::parse(*models.begin())) {
    for (int number = 2; number <= first->count; ++number) models.insert(first->sibling(number));
  }
  return models;
}

void refuse_adapter(const fs::path& folder, const Names& names) {
  const bool has_weights = names.contains("adapter_model.safetensors") || names.contains("adapter_model.bin");
  if (!has_weights || !names.contains("adapter_config.json")) return;
  if (!names.contains("config.json"))
    fail("{0} is a LoRA adapter, not a model; use lowbit run MODEL --lora {0}", folder.string());
  fail(
      "{} has a PEFT adapter; give that with --lora, beside a MODEL folder without adapter_config.json, or merge it "
      "with merge_and_unload",
      folder.string());
}

std::optional<std::string> weights_named_by_config(std::string_view bytes, std::string_view origin) {
  constexpr const char* kKey = "transformers_weights";
  const std::string text = decode_text(bytes, origin);
  // Commands that read only the tensors need no valid settings.
  if (text.find(kKey) == std::string::npos) return std::nullopt;
  const Json config = parse_json(text, origin);
  const Json& value = member(config, kKey);
  if (value.is_null()) return std::nullopt;
  std::string name = value.is_string() ? value.get<std::string>() : "";
  if (!stays_inside_folder(name) || !(name.ends_with(".safetensors") || name.ends_with(".safetensors.index.json"))) {
    fail("{} sets {} to {}; name a safetensors file or index inside its folder", origin, kKey, printable(value.dump()));
  }
  return name;
}

std::optional<fs::path> find_gguf_model(const fs::path& folder, Parts parts) {
  const Names names = list_folder(folder);
  const bool has_weights = names.contains("config.json") && !models_among(names, ".safetensors").empty();
  if (has_weights || tokenizer_suffices(names, parts)) return std::nullopt;
  Names models = models_among(names, ".gguf");
  // Vision projectors and importance matrices are published beside models, in the same container.
  std::erase_if(models, [](const std::string& name) {
    return name.find("mmproj") != std::string::npos || name.starts_with("imatrix");
  });
  if (models.empty()) return std::nullopt;
  if (models.size() > 1)
    fail("{} holds several models; name one of them: {}", folder.string(), list_names(models, printable));
  return folder / *models.begin();
}

WeightFiles open_model_folder(const fs::path& folder, Parts parts) {
  const Names names = list_folder(folder);
  if (parts == Parts::everything) refuse_adapter(folder, names);
  if (!names.contains("config.json") && !tokenizer_suffices(names, parts)) {
    fail("{} has no config.json; give a .gguf file or a complete Hugging Face model folder", folder.string());
  }
  if (parts == Parts::text_only) return {};
  WeightFiles model = open_main_weights(folder, names);
  // Each dense layer's file has the same names for its tensors, so they get their folder's in front.
  for (const fs::path name : module_weights([&](const std::string& file) { return has_model_file(folder / file); })) {
    WeightFiles module = open_shards(folder, {name.string()});
    model.files.push_back(std::move(module.files.front()));
    for (Tensor& tensor : module.tensors) {
      tensor.name = fmt::format("{}.{}", name.parent_path().string(), tensor.name);
      model.tensors.push_back(std::move(tensor));
    }
  }
  return model;
}

/// Parsed JSON takes many times the room of its text, so only files that list tokens or tensors may be large.
void check_text_size(const fs::path& file_name, size_t bytes, std::string_view origin) {
  const bool is_config = file_name == "config.json" || file_name == "generation_config.json";
  const size_t limit = file_name == "tokenizer.json" ? 128 << 20 : is_config ? 512 << 10 : 32 << 20;
  if (bytes > limit) fail("{} has {} bytes, and the limit is {}; download it again", origin, bytes, limit);
}

bool has_model_file(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type() != fs::file_type::not_found;
}

std::optional<std::string> read_model_file(const fs::path& path) {
  if (!has_model_file(path)) return std::nullopt;
  const MappedFile file(path);
  const std::string_view bytes = as_text(file.bytes());
  check_text_size(path.filename(), bytes.size(), path.string());
  refuse_placeholder(bytes, path.string());
  return std::string(bytes);
}

}  // namespace lowbit

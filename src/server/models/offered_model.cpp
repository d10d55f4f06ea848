#include "server/models/offered_model.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <string_view>
#include <utility>

#include <nlohmann/json.hpp>

#include "engine/download_check.h"
#include "io/checkpoint.h"
#include "io/stores/ollama.h"
#include "os/file_stamp.h"

namespace lowbit {
namespace {

void describe_tensors(const Checkpoint& checkpoint, OfferedModel& model) {
  std::map<std::string_view, uint64_t> values_by_type;
  for (const Tensor& tensor : checkpoint.tensors()) {
    const uint64_t values = std::accumulate(tensor.shape.begin(), tensor.shape.end(), uint64_t{1}, std::multiplies());
    values_by_type[tensor.type_name] += values;
    model.parameters += values;
    model.file_bytes += tensor.bytes.size();
  }
  const auto most = std::ranges::max_element(values_by_type, {}, [](const auto& entry) { return entry.second; });
  if (most != values_by_type.end()) model.weight_format = most->first;
}

void describe_settings(const Checkpoint& checkpoint, OfferedModel& model) {
  if (checkpoint.container() == Container::gguf) {
    model.family = checkpoint.metadata().string("general.architecture").value_or("");
    model.trained_context = checkpoint.metadata().integer(model.family + ".context_length").value_or(0);
    return;
  }
  const Json config = checkpoint.read_json("config.json");
  if (const Json& type = member(config, "model_type"); type.is_string()) model.family = type;
  const Json& text_config = config.contains("text_config") ? config["text_config"] : config;
  if (const Json& length = member(text_config, "max_position_embeddings"); length.is_number_unsigned()) {
    model.trained_context = length;
  }
}

}  // namespace

OfferedModel OfferedModel::describe(std::string name, std::string source, const std::filesystem::path& path) {
  const Checkpoint checkpoint(path);
  OfferedModel model{std::move(name), std::move(source), path};
  model.container = checkpoint.packed() != nullptr              ? "lowbit"
                    : checkpoint.container() == Container::gguf ? "gguf"
                                                                : "safetensors";
  describe_tensors(checkpoint, model);
  describe_settings(checkpoint, model);
  if (checkpoint.packed() != nullptr) model.file_bytes = std::filesystem::file_size(path);
  const auto age = std::filesystem::file_time_type::clock::now() - std::filesystem::last_write_time(path);
  model.modified = std::time(nullptr) - std::chrono::duration_cast<std::chrono::seconds>(age).count();
  return model;
}

std::vector<OfferedModel> DownloadedModels::list() {
  std::vector<OfferedModel> models;
  for (const StoredModel& found : stored_models()) {
    // Ollama overwrites a manifest when it updates a model.
    const auto [entry, is_new] =
        known_.try_emplace(found.path.string() + os::FileStamp::of(found.path).value_or(os::FileStamp()).to_string());
    try {
      if (is_new && found.store == Store::ollama) require_runnable_outside_ollama(found);
      if (is_new) download_check(ModelUse::load)(Checkpoint(found.path));
      if (is_new) entry->second = OfferedModel::describe(found.name, found.name, found.path);
    } catch (const Error&) {
      continue;  // Other programs share the cache, and keep other kinds of model there.
    }
    const auto has_its_name = [&](const OfferedModel& other) {
      return comparable_name(other.name) == comparable_name(found.name);
    };
    if (entry->second && std::ranges::none_of(models, has_its_name)) models.push_back(*entry->second);
  }
  return models;
}

}  // namespace lowbit

#include "io/hub/lm_studio.h"

#include <filesystem>
#include <map>
#include <string>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/names.h"
#include "io/hub/gguf_names.h"
#include "io/json.h"
#include "io/text_file.h"
#include "os/environment.h"

namespace lowbit::hub {
namespace {

namespace fs = std::filesystem;

/// In the order in which LM Studio's own tools look. Its older releases used ~/.cache/lm-studio.
fs::path lm_studio_home(const fs::path& home) {
  if (std::string chosen = os::variable("LMSTUDIO_HOME").value_or(""); !chosen.empty()) return chosen;
  std::error_code error;
  if (const fs::path pointer = home / ".lmstudio-home-pointer"; fs::is_regular_file(pointer, error)) {
    const std::string text = read_text_file(pointer);
    return text.substr(0, text.find_last_not_of(" \n") + 1);
  }
  return fs::exists(home / ".cache" / "lm-studio", error) ? home / ".cache" / "lm-studio" : home / ".lmstudio";
}

/// Empty if it cannot be known. Another program's broken settings are no reason to refuse a model from the hub.
fs::path lm_studio_folder() try {
  const fs::path user = os::home_folder();
  if (user.empty()) return {};
  const fs::path home = lm_studio_home(user);
  const fs::path file = home / "settings.json";
  std::error_code error;
  const Json settings = fs::is_regular_file(file, error) ? parse_json(read_text_file(file), file.string()) : Json();
  const Json& chosen = member(settings, "downloadsFolder");
  return chosen.is_string() ? fs::path(chosen.get<std::string>()) : home / "models";
} catch (const Error&) {
  return {};
}

/// By repository, its GGUF models that have all their parts.
std::map<std::string, std::vector<GgufModel>> whole_models_in(const fs::path& folder) {
  std::map<std::string, Files> files;
  for (const fs::path& file : files_at_depth(folder, 3))
    files[file.parent_path().generic_string()].insert(file.filename().string());
  std::map<std::string, std::vector<GgufModel>> models;
  for (const auto& [repository, names] : files) {
    if (parse_name(repository)) models[repository] = whole_gguf_models(names);
  }
  return models;
}

StoredModel stored_in(const fs::path& folder, const std::string& repository, const std::vector<GgufModel>& models,
                      const GgufModel& model) {
  return {repository + ':' + selector_among(models, model), folder / repository / model.parts[0], Store::lm_studio};
}

}  // namespace

std::vector<StoredModel> lm_studio_models() {
  const fs::path folder = lm_studio_folder();
  std::vector<StoredModel> stored;
  for (const auto& [repository, models] : whole_models_in(folder)) {
    for (const GgufModel& model : models) stored.push_back(stored_in(folder, repository, models, model));
  }
  return stored;
}

std::optional<StoredModel> find_in_lm_studio(const Name& name) {
  const fs::path folder = lm_studio_folder();
  for (const auto& [repository, models] : whole_models_in(folder)) {
    if (lower_case(repository) != lower_case(name.repository)) continue;
    if (const GgufModel* model = select_gguf(models, name.selector))
      return stored_in(folder, repository, models, *model);
  }
  return std::nullopt;
}

}  // namespace lowbit::hub

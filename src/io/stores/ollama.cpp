#include "io/stores/ollama.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "io/checkpoint.h"
#include "io/stores/ollama_manifest.h"
#include "os/environment.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> ollama_stores() {
  if (const std::string chosen = os::variable("OLLAMA_MODELS").value_or(""); !chosen.empty()) return {chosen};
  std::vector<fs::path> stores;
  if (const fs::path home = os::home_folder(); !home.empty()) stores.push_back(home / ".ollama" / "models");
  stores.emplace_back("/usr/share/ollama/.ollama/models");
  return stores;
}

/// `manifest` is HOST/NAMESPACE/MODEL/TAG. Ollama leaves out its own host, and then the namespace "library".
std::string ollama_name(const fs::path& manifest) {
  std::string name = manifest.parent_path().generic_string() + ':' + manifest.filename().string();
  for (const std::string_view implied : {"registry.ollama.ai/library/", "registry.ollama.ai/"}) {
    if (name.starts_with(implied)) return name.substr(implied.size());
  }
  return name;
}

}  // namespace

std::vector<StoredModel> ollama_models() {
  std::vector<StoredModel> models;
  for (const fs::path& store : ollama_stores()) {
    for (const fs::path& manifest : files_at_depth(store / "manifests", 4)) {
      std::string name = ollama_name(manifest);
      if (std::ranges::count(models, name, &StoredModel::name) != 0) continue;
      models.push_back({std::move(name), store / "manifests" / manifest, Store::ollama});
    }
  }
  return models;
}

void require_runnable_outside_ollama(const StoredModel& model) {
  const OllamaManifest manifest = OllamaManifest::read(model.path);
  if (!manifest.adapter.empty()) {
    fail("Ollama's {} has an adapter, which lowbit needs as a flag; use lowbit run {} --lora {}", model.name,
         model.path.string(), manifest.adapter.string());
  }
  if (!manifest.is_for_chat || Checkpoint(model.path, Parts::text_only).metadata().contains("tokenizer.chat_template"))
    return;
  fail(
      "Ollama's {} has no chat template that another program can read; download the model from the Hugging Face hub, "
      "or use lowbit run {} --chat-template-file FILE",
      model.name, model.path.string());
}

}  // namespace lowbit

#include "io/stores/ollama_manifest.h"

#include <optional>
#include <string_view>

#include "base/error.h"
#include "io/model_folder.h"
#include "io/text_file.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLayerTypePrefix = "application/vnd.ollama.image.";

/// STORE/manifests, for the path of a manifest.
fs::path manifests_above(const fs::path& path) {
  return path.parent_path().parent_path().parent_path().parent_path();
}

/// A digest is "sha256:HASH". Nothing else is taken, so a manifest cannot name a file outside the store.
fs::path blob_of(const Json& layer, const fs::path& manifest) {
  constexpr size_t kHashStart = 7;
  const Json& value = member(layer, "digest");
  std::string digest = value.is_string() ? value.get<std::string>() : "";
  if (digest.size() != kHashStart + 64 || !digest.starts_with("sha256") ||
      digest.find_first_not_of("0123456789abcdefABCDEF", kHashStart) != std::string::npos) {
    fail("{} has a layer without a digest; pull the model again in Ollama", manifest.string());
  }
  digest[kHashStart - 1] = '-';
  return manifests_above(manifest).parent_path() / "blobs" / digest;
}

std::string text_at(const fs::path& path) {
  const std::optional<std::string> bytes = read_model_file(path);
  if (!bytes) fail("{} is missing; pull the model again in Ollama", path.string());
  return decode_text(*bytes, path.string());
}

Json json_at(const fs::path& path, Json::value_t type) {
  Json json = parse_json(text_at(path), path.string());
  if (json.type() != type) fail("{} is damaged; pull the model again in Ollama", path.string());
  return json;
}

}  // namespace

bool OllamaManifest::is_at(const fs::path& path) {
  // Paths are compared by name alone, so a model that a user keeps under some folder "manifests" must be told apart.
  std::error_code error;
  return manifests_above(path).filename() == "manifests" && path.extension() != ".gguf" &&
         path.extension() != ".lowbit" && fs::is_directory(manifests_above(path).parent_path() / "blobs", error);
}

OllamaManifest OllamaManifest::read(const fs::path& path) {
  constexpr size_t kMostLayers = 64;
  const Json json = json_at(path, Json::value_t::object);
  const Json& layers = member(json, "layers");
  const auto kind_of = [](const Json& layer) {
    const Json& type = member(layer, "mediaType");
    const std::string name = type.is_string() ? type.get<std::string>() : "";
    return name.starts_with(kLayerTypePrefix) ? name.substr(kLayerTypePrefix.size()) : "";
  };
  const auto is_weights = [&](const Json& layer) { return kind_of(layer) == "model"; };
  if (std::count_if(layers.begin(), layers.end(), is_weights) != 1 || layers.size() > kMostLayers)
    fail("{} does not keep its weights in one GGUF file, so only Ollama can run it", path.string());

  OllamaManifest manifest;
  for (const Json& layer : layers) {
    const std::string kind = kind_of(layer);
    if (kind == "model") manifest.weights = blob_of(layer, path);
    if (kind == "projector") manifest.projector = blob_of(layer, path);
    if (kind == "adapter") manifest.adapter = blob_of(layer, path);
    if (kind == "system") manifest.system = text_at(blob_of(layer, path));
    if (kind == "messages") manifest.messages = json_at(blob_of(layer, path), Json::value_t::array);
    if (kind == "params") manifest.parameters = json_at(blob_of(layer, path), Json::value_t::object);
    // A base model's template is only the prompt.
    if (kind == "template" || kind == "prompt")
      manifest.is_for_chat = !text_at(blob_of(layer, path)).starts_with("{{ .Prompt }}");
  }
  manifest.is_for_chat |= json_at(blob_of(member(json, "config"), path), Json::value_t::object).contains("renderer");
  return manifest;
}

}  // namespace lowbit

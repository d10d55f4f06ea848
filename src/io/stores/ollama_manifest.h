#pragma once

#include <filesystem>
#include <string>

#include <nlohmann/json.hpp>

#include "io/json.h"

namespace lowbit {

/// A model in Ollama's store: a manifest at STORE/manifests/HOST/NAMESPACE/MODEL/TAG, and the layers that it lists,
/// each at STORE/blobs/sha256-HASH.
struct OllamaManifest {
  /// Whether the path lies where a manifest would.
  static bool is_at(const std::filesystem::path& path);
  /// An Error if it is damaged, or if its weights are not one GGUF file, as those of a cloud model are not.
  static OllamaManifest read(const std::filesystem::path& path);

  std::filesystem::path weights{};
  std::filesystem::path projector{};  ///< The vision tower. Empty if there is none.
  std::filesystem::path adapter{};    ///< Empty if there is none.

  /// These are the Modelfile's SYSTEM, MESSAGE and PARAMETER lines.
  std::string system{};
  Json messages = Json::array();
  Json parameters = Json::object();
  /// Whether Ollama chats with it, by a Go template or by code of its own. lowbit can use neither.
  bool is_for_chat = false;
};

}  // namespace lowbit

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace lowbit {

/// Who has downloaded a model, and so who may remove it.
enum class Store { hub, ollama, lm_studio };

struct StoredModel {
  std::string name;  ///< As `locate_model` takes it.
  std::filesystem::path path;
  Store store = Store::hub;
};

/// A model's name in lower case, without what Ollama adds to it: hf.co/ in front, and :latest behind.
std::string comparable_name(std::string_view name);

/// The files at exactly this depth below a folder, relative to it and sorted. Links are followed, and whatever cannot
/// be read is passed over.
std::vector<std::filesystem::path> files_at_depth(const std::filesystem::path& folder, int depth);

}  // namespace lowbit

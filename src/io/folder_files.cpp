#include "io/folder_files.h"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "io/rotation_list.h"

namespace lowbit {
namespace {

constexpr std::string_view kModuleKinds[] = {"Pooling", "Dense", "LogitScore"};
constexpr int kMostModules = 4;

/// A file's name in each folder that a module of this kind may have.
std::vector<std::string> module_files(std::string_view kind, std::string_view file) {
  std::vector<std::string> names;
  for (int index = 1; index <= kMostModules; ++index) names.push_back(fmt::format("{}_{}/{}", index, kind, file));
  return names;
}

}  // namespace

bool is_module_folder(std::string_view folder, std::string_view kind) {
  return std::ranges::count(kModuleKinds, kind) != 0 &&
         std::ranges::count(module_files(kind, ""), fmt::format("{}/", folder)) != 0;
}

std::vector<std::string> module_weights(const std::function<bool(const std::string& name)>& exists) {
  std::vector<std::string> names = module_files("Dense", "model.safetensors");
  std::erase_if(names, [&](const std::string& name) { return !exists("modules.json") || !exists(name); });
  return names;
}

std::vector<std::string> folder_files(const std::function<bool(const std::string& name)>& exists) {
  std::vector<std::string> names = {
      "config.json",           "generation_config.json",
      kRotationFile,           exists("tokenizer.json") ? "tokenizer.json" : "tokenizer.model",
      "tokenizer_config.json", "special_tokens_map.json",
      "added_tokens.json",     "chat_template.jinja",
      "chat_template.json",    "additional_chat_templates/tool_use.jinja"};
  if (!exists("tokenizer.json") && !exists("tokenizer.model")) names.emplace_back("vocab.txt");
  if (exists("modules.json")) {
    names.insert(names.end(), {"modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"});
    for (const std::string_view kind : kModuleKinds)
      std::ranges::move(module_files(kind, "config.json"), std::back_inserter(names));
  }
  std::erase_if(names, std::not_fn(exists));
  return names;
}

}  // namespace lowbit

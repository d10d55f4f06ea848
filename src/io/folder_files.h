#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace lowbit {

/// The files that loading reads from a Hugging Face folder besides its weights, of those for which `exists` is true.
/// Downloading fetches them, packing stores them, and the cache of packed files watches them.
std::vector<std::string> folder_files(const std::function<bool(const std::string& name)>& exists);

/// Whether a module of sentence-transformers that has settings is in its usual folder, such as "1_Pooling".
bool is_module_folder(std::string_view folder, std::string_view kind);

/// The safetensors files of a sentence-transformers model's dense layers, of those for which `exists` is true.
std::vector<std::string> module_weights(const std::function<bool(const std::string& name)>& exists);

}  // namespace lowbit

#include "io/stores/stored_model.h"

#include <algorithm>

#include "base/names.h"

namespace lowbit {

std::string comparable_name(std::string_view name) {
  constexpr std::string_view kDefaultTag = ":latest";
  if (name.ends_with(kDefaultTag)) name.remove_suffix(kDefaultTag.size());
  for (const std::string_view host : {"hf.co/", "huggingface.co/"}) {
    if (name.starts_with(host)) name.remove_prefix(host.size());
  }
  return lower_case(name);
}

std::vector<std::filesystem::path> files_at_depth(const std::filesystem::path& folder, int depth) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::filesystem::path name = entry->path().filename();
    if (name.string().starts_with('.')) continue;
    if (depth > 1) {
      for (const std::filesystem::path& file : files_at_depth(entry->path(), depth - 1)) files.push_back(name / file);
    } else if (entry->is_regular_file(error)) {
      files.push_back(name);
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace lowbit

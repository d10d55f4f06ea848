#pragma once

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lowbit {

/// A model that the server can load, and what its files' headers say of it.
struct OfferedModel {
  /// `source` is the MODEL argument that led to `path`. Files that cannot be opened are an Error.
  static OfferedModel describe(std::string name, std::string source, const std::filesystem::path& path);

  std::string name;  ///< In requests and responses. It never reveals a local folder.
  std::string source;
  std::filesystem::path path;

  std::string container{};      ///< "gguf", "safetensors" or "lowbit".
  std::string family{};         ///< As its files spell it.
  std::string weight_format{};  ///< That of most of its weights.
  uint64_t parameters = 0;
  uint64_t file_bytes = 0;
  uint64_t trained_context = 0;  ///< 0 if its files do not say.
  std::time_t modified = 0;

  std::vector<std::string> adapters{};  ///< The names of those that it is loaded with.
  bool is_adapter = false;              ///< Whether this stands for one of those in a list.
};

/// The downloaded models whose architecture we can run. It remembers its verdicts, and one thread uses it at a time.
class DownloadedModels {
 public:
  std::vector<OfferedModel> list();

 private:
  std::map<std::string, std::optional<OfferedModel>> known_;  ///< By path and file stamp.
};

}  // namespace lowbit

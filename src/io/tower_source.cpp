#include "io/tower_source.h"

#include <set>

#include <nlohmann/json.hpp>

#include "io/mmproj_name.h"
#include "io/packed/packed_file.h"
#include "io/repository_name.h"

namespace lowbit {
namespace {

std::optional<std::filesystem::path> mmproj_in(const std::filesystem::path& folder, const std::string& model) {
  std::set<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (const std::string name = entry->path().filename().string(); !name.starts_with('.')) names.insert(name);
  }
  const std::optional<std::string> chosen = choose_mmproj(names, model);
  return chosen ? std::optional(folder / *chosen) : std::nullopt;
}

/// A repository may have a folder for each format, and the mmproj file above those.
std::optional<std::filesystem::path> find_mmproj(const std::filesystem::path& model) {
  const std::filesystem::path folder = model.parent_path();
  const auto beside = mmproj_in(folder, model.filename().string());
  return beside || !dashed_repository_of(folder) ? beside : mmproj_in(folder.parent_path(), model.filename().string());
}

/// The program may change its working folder before the tower is opened.
std::filesystem::path lasting_path(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path whole = std::filesystem::absolute(path, error);
  return error ? path : whole;
}

}  // namespace

TowerSource::TowerSource(const Checkpoint& model)
    : kind_(model.container() == Container::gguf ? Kind::gguf : Kind::folder), path_(lasting_path(model.path())) {
  const PackedFile* packed = model.packed();
  if (packed == nullptr) return;
  kind_ = Kind::packed;
  path_ = model.path();
  if (const std::optional<size_t> blob = packed->manifest().tower) {
    file_ = packed->mapping();
    offset_ = packed->offset(*blob);
    size_ = packed->bytes(*blob).size();
  }
}

TowerSource::TowerSource(const std::filesystem::path& mmproj) : kind_(Kind::mmproj), path_(lasting_path(mmproj)) {}

bool TowerSource::has_tower() const {
  if (kind_ == Kind::mmproj) return true;
  if (kind_ == Kind::packed) return file_ != nullptr;
  // A file that was opened by its descriptor has no neighbours.
  std::error_code error;
  if (kind_ == Kind::gguf) return std::filesystem::exists(path_, error) && find_mmproj(path_);
  const Checkpoint folder(path_ / "config.json", Parts::text_only);
  return !member(folder.read_json("config.json"), "vision_config").is_null();
}

std::optional<Checkpoint> TowerSource::open(Parts parts) const {
  if (!has_tower()) return std::nullopt;
  if (kind_ == Kind::mmproj) return Checkpoint(path_, parts);
  if (kind_ == Kind::folder) return Checkpoint(path_ / "config.json", parts);
  if (kind_ == Kind::packed)
    return Checkpoint(file_->part(offset_, size_), fmt::format("the tower in {}", path_.string()));
  const auto mmproj = find_mmproj(path_);
  return mmproj ? std::optional(Checkpoint(*mmproj, parts)) : std::nullopt;
}

void TowerSource::fail_absent() const {
  const char* reason = "its config.json describes no vision tower";
  if (kind_ == Kind::gguf)
    reason = "no mmproj file of its name is beside it; if it has one, pull it, put it there or give it to --mmproj";
  if (kind_ == Kind::packed) reason = "the file holds no vision tower; if its source has one, pack that again";
  fail_on(ErrorCode::unsupported, "", "{} takes no pictures: {}", path_.filename().string(), reason);
}

}  // namespace lowbit

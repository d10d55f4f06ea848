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
    if (const std::string name = entry->path().filename(); !name.starts_with('.')) names.insert(name);
  }
  const std::optional<std::string> chosen = choose_mmproj(names, model);
  return chosen ? std::optional(folder / *chosen) : std::nullopt;
}

/// A repository may have a folder for each format, and the mmproj file above those.
std::optional<std::filesystem::path> find_mmproj(const std::filesystem::path& model) {
  const std::filesystem::path folder = model.parent_path();
  const auto beside = mmproj_in(folder, model.filename());
  return beside || !dashed_repository_of(folder) ? beside : mmproj_in(folder.parent_path(), model.filename());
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

std::optional<Checkpoint> TowerSource::open(Parts parts) const {
  if (kind_ == Kind::mmproj) return Checkpoint(path_, parts);
  if (kind_ == Kind::packed) {
    if (file_ == nullptr) return std::nullopt;
    return Checkpoint(file_->part(offset_, size_), fmt::format("the tower in {}", path_.native()));
  }
  if (kind_ == Kind::gguf) {
    // A file that was opened by its descriptor has no neighbours.
    std::error_code error;
    const auto mmproj = std::filesystem::exists(path_, error) ? find_mmproj(path_) : std::nullopt;
    return mmproj ? std::optional(Checkpoint(*mmproj, parts)) : std::nullopt;
  }
  const std::filesystem::path config = path_ / "config.json";
  if (member(Checkpoint(config, Parts::text_only).read_json("config.json"), "vision_config").is_null())
    return std::nullopt;
  return Checkpoint(config, parts);
}

void TowerSource::fail_absent() const {
  const char* reason = "its config.json describes no vision tower";
  if (kind_ == Kind::gguf)
    reason = "no mmproj file of its name is beside it; if it has one, pull it, put it there or give it to --mmproj";
  if (kind_ == Kind::packed) reason = "the file holds no vision tower; if its source has one, pack that again";
  fail_on(ErrorCode::unsupported, "", "{} takes no pictures: {}", path_.filename().native(), reason);
}

}  // namespace lowbit

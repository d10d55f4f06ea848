#include "io/hub/listing.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/hub/name.h"
#include "io/json.h"

namespace lowbit::hub {
namespace {

std::string text_of(const Json& json) {
  return json.is_string() ? json.get<std::string>() : "";
}

}  // namespace

Listing parse_listing(std::string_view json, std::string_view origin) {
  const Json info = parse_json(json, origin);
  Listing listing{text_of(member(info, "sha")), {}};
  const Json& siblings = member(info, "siblings");
  if (!is_hash(listing.commit) || !siblings.is_array()) {
    fail("{} gave no valid commit and list of files: check HF_ENDPOINT and the proxy", origin);
  }
  for (const Json& sibling : siblings) {
    const std::string path = text_of(member(sibling, "rfilename"));
    if (is_safe_path(path)) listing.files.insert(path);
  }
  return listing;
}

std::optional<Files> parse_tree(std::string_view json) try {
  const Json tree = parse_json(json, "a cached listing");
  const Json& entries = member(tree, "files");
  if (!entries.is_object()) return std::nullopt;
  Files files;
  for (const auto& entry : entries.items()) {
    if (is_safe_path(entry.key())) files.insert(entry.key());
  }
  return files;
} catch (const Error&) {
  return std::nullopt;
}

std::string format_tree(const Files& files) {
  Json entries = Json::object();
  // operator[] would search all the earlier keys at each insertion.
  auto& members = entries.get_ref<Json::object_t&>();
  members.reserve(files.size());
  for (const std::string& path : files) members.emplace_back(path, nullptr);
  Json tree;
  tree["files"] = std::move(entries);
  return tree.dump(1);
}

Files parse_shard_index(std::string_view json, std::string_view origin) {
  const Json index = parse_json(json, origin);
  Files shards;
  for (const Json& shard : member(index, "weight_map")) {
    if (!is_safe_path(text_of(shard))) fail("{} names a shard outside its folder: use another repository", origin);
    shards.insert(text_of(shard));
  }
  if (shards.empty()) fail("{} has no weight_map: use another repository", origin);
  return shards;
}

}  // namespace lowbit::hub

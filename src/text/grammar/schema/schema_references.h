#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "io/json.h"
#include "text/grammar/work_limit.h"

namespace lowbit {

/// The place of a child, such as "#/properties/a", for messages. A long one is cut short.
std::string place_below(const std::string& place, std::string_view step);

/// Finds what a $ref refers to, within one document.
class SchemaReferences {
 public:
  struct Target {
    const Json* json;
    std::string place;
    const Json* resource;  // what "#" means there
  };

  SchemaReferences(const Json& root, WorkLimit& work) : root_(root), work_(work) {}

  /// What "#" means in `json`, if it means `outer` around it.
  const Json* resource_at(const Json& json, const Json* outer);

  /// Empty for a reference to another document. A pointer that leads nowhere is an Error that names `place`.
  std::optional<Target> find(const std::string& reference, const Json* resource, const std::string& place);

 private:
  std::optional<Target> find_by_id(const std::string& id);
  void index_ids(const Target& at);
  /// Goes through a cached index, since Json searches an object's keys linearly.
  const Json* child_of(const Json& parent, std::string_view step);

  const Json& root_;
  WorkLimit& work_;
  std::unordered_map<const Json*, std::map<std::string_view, const Json*>> children_of_;
  /// By $id, or by "#" and $anchor. Empty for a name that different schemas have.
  std::optional<std::map<std::string, std::optional<Target>>> ids_;
};

}  // namespace lowbit

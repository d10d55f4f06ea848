#include "text/grammar/schema/schema_references.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/percent_encoding.h"
#include "io/printable.h"
#include "text/grammar/schema/schema.h"

namespace lowbit {
namespace {

constexpr size_t kMaxPlaceBytes = 400;

}  // namespace

std::string place_below(const std::string& place, std::string_view step) {
  if (place.size() > kMaxPlaceBytes) return place.ends_with("/...") ? place : place + "/...";
  return place + "/" + printable(replace_all(replace_all(step.substr(0, kMaxPlaceBytes), "~", "~0"), "/", "~1"));
}

const Json* SchemaReferences::resource_at(const Json& json, const Json* outer) {
  const auto* id = json.is_object() ? child_of(json, "$id") : nullptr;
  return id != nullptr && id->is_string() && !id->get_ref<const std::string&>().starts_with('#') ? &json : outer;
}

std::optional<SchemaReferences::Target> SchemaReferences::find(const std::string& reference, const Json* resource,
                                                               const std::string& place) {
  const size_t hash = std::min(reference.find('#'), reference.size());
  const std::string pointer = percent_decoded(std::string_view(reference).substr(hash));
  if (pointer.size() > 1 && pointer[1] != '/') return find_by_id(reference);
  std::optional<Target> target = hash == 0 ? Target{resource, "#", resource} : find_by_id(reference.substr(0, hash));
  if (!target) return std::nullopt;
  for (size_t slash = 1, end = 0; slash < pointer.size(); slash = end) {
    end = std::min(pointer.find('/', slash + 1), pointer.size());
    const std::string step = replace_all(replace_all(pointer.substr(slash + 1, end - slash - 1), "~1", "/"), "~0", "~");
    target->resource = resource_at(*target->json, target->resource);
    target->json = child_of(*target->json, step);
    if (target->json == nullptr) fail("the schema's $ref at {} leads nowhere: '{}'", place, printable(reference));
    target->place = place_below(target->place, step);
  }
  return target;
}

std::optional<SchemaReferences::Target> SchemaReferences::find_by_id(const std::string& id) {
  if (!ids_) {
    ids_.emplace();
    index_ids({&root_, "#", &root_});
  }
  const auto found = ids_->find(id);
  return found == ids_->end() ? std::nullopt : found->second;
}

void SchemaReferences::index_ids(const Target& at) {
  work_.spend(4 + at.place.size() / 16);
  for (const std::string_view keyword : {"$id", "$anchor"}) {
    const Json* id = at.json->is_object() ? child_of(*at.json, keyword) : nullptr;
    if (id == nullptr || !id->is_string()) continue;
    const auto [entry, is_new] = ids_->try_emplace((keyword == "$id" ? "" : "#") + id->get<std::string>(), at);
    // TypeBox repeats a type, with its $id, wherever it is used.
    if (!is_new && entry->second && canonical_text(*entry->second->json, work_) != canonical_text(*at.json, work_)) {
      entry->second.reset();
    }
  }
  const Json* resource = resource_at(*at.json, at.resource);
  for (const auto& child : at.json->items()) {
    if (child.value().is_structured()) index_ids({&child.value(), place_below(at.place, child.key()), resource});
  }
}

const Json* SchemaReferences::child_of(const Json& parent, std::string_view step) {
  if (parent.is_array()) {
    size_t index = 0;
    const auto result = std::from_chars(step.data(), step.data() + step.size(), index);
    const bool is_index = result.ec == std::errc() && result.ptr == step.data() + step.size();
    return is_index && index < parent.size() ? &parent[index] : nullptr;
  }
  if (!parent.is_object()) return nullptr;
  auto& children = children_of_[&parent];
  if (children.empty()) {
    for (const auto& [name, value] : parent.get_ref<const Json::object_t&>()) children.emplace(name, &value);
  }
  const auto found = children.find(step);
  return found == children.end() ? nullptr : found->second;
}

}  // namespace lowbit

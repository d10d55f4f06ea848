#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/printable.h"
#include "text/tokenizer/vocabulary.h"

// Reading a component of tokenizer.json: an object with a "type" and options.
namespace lowbit::json_component {

using Tree = nlohmann::json;

[[noreturn]] inline void refuse(std::string_view what, std::string_view name) {
  fail("tokenizer.json uses the {} \"{}\", which lowbit does not support; use another model", what, printable(name));
}

/// A member, or null if it is absent.
inline const Tree& tree_member(const Tree& object, const char* key) {
  static const Tree absent;
  return object.contains(key) ? object.at(key) : absent;
}

inline std::string type_of(const Tree& component) {
  return component.at("type").get<std::string>();
}

/// Refuses a component with any key other than "type" and `options`.
inline void allow(const Tree& component, std::initializer_list<std::string_view> options) {
  for (const auto& [name, value] : component.get_ref<const Tree::object_t&>()) {
    if (name != "type" && std::ranges::find(options, name) == options.end()) refuse("option", name);
  }
}

inline Token read_id(const Tree& id, size_t limit) {
  return checked_token_id(id.get_ref<const Tree::number_unsigned_t&>(), limit);
}

}  // namespace lowbit::json_component

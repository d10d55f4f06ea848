#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "text/grammar/json_numbers.h"
#include "text/grammar/string_automaton.h"

namespace lowbit {

/// One JSON Schema object, with its keywords checked and its references followed. It points into the JSON.
struct Schema {
  enum Type : unsigned {
    kNull = 1,
    kBoolean = 2,
    kInteger = 4,
    kFraction = 8,  // only with kInteger
    kString = 16,
    kArray = 32,
    kObject = 64,
    kAnyType = 127,
  };

  struct Count {
    uint32_t min = 0;
    uint32_t max = Grammar::kUnbounded;

    bool contains(size_t count) const { return min <= count && count <= max; }
  };

  struct Pattern {
    const char* keyword;
    StringAutomaton strings;
  };

  std::string place{};
  /// Whether it has a keyword of its own to enforce, beyond `all_of`.
  bool constrains = false;
  unsigned types = kAnyType;
  /// From enum and const, by canonical_text.
  std::optional<std::map<std::string, const Json*>> values{};
  NumberRange range{};

  Count length{};
  std::vector<Pattern> patterns{};

  Count item_count{};
  std::vector<const Schema*> prefix_items{};
  const Schema* other_items = nullptr;

  Count property_count{};
  bool lists_properties = false;
  std::vector<std::string_view> property_order{};
  std::map<std::string_view, const Schema*> properties{};
  std::vector<std::string_view> required{};
  const Schema* other_properties = nullptr;
  const Schema* property_names = nullptr;
  /// If true, `other_properties` may not apply to every unlisted name.
  bool has_pattern_properties = false;

  /// From $ref and allOf. Each anyOf and oneOf is here too, as a schema that has only `options`. Free of cycles.
  std::vector<const Schema*> all_of{};
  std::vector<const Schema*> options{};
  bool has_exclusive_options = false;

  /// `item` and `property` return null if there is no constraint.
  const Schema* item(size_t index) const { return index < prefix_items.size() ? prefix_items[index] : other_items; }
  const Schema* property(std::string_view name) const {
    if (const auto found = properties.find(name); found != properties.end()) return found->second;
    return has_pattern_properties ? nullptr : other_properties;
  }
};

struct SchemaDocument {
  /// The root comes first.
  std::deque<Schema> schemas;
  std::set<std::string> unenforced;

  void report(std::string_view keyword, const Schema& schema) {
    unenforced.insert(std::string(keyword) + " at " + schema.place);
  }
};

/// Reads every schema that is reachable from the root. A malformed schema is an Error that names the place.
SchemaDocument read_schema(const Json& root, WorkLimit& work);

/// A text that is equal for values that JSON Schema treats as equal: 1.0 and 1, or objects in any key order.
std::string canonical_text(const Json& value, WorkLimit& work);

}  // namespace lowbit

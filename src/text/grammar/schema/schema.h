#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "text/grammar/pattern.h"
#include "text/grammar/schema/json_numbers.h"
#include "text/grammar/schema/multiples.h"

namespace lowbit {

/// One JSON Schema object, with its keywords checked and its references followed. It points into the JSON.
struct Schema {
  enum Type : unsigned {
    kNull = 1,
    kBoolean = 2,
    kInteger = 4,
    kFraction = 8,  // a number that is not whole
    kString = 16,
    kArray = 32,
    kObject = 64,
    kNumber = kInteger | kFraction,
    kAnyType = 127,
  };

  struct Count {
    uint32_t min = 0;
    uint32_t max = Grammar::kUnbounded;

    bool contains(size_t count) const { return min <= count && count <= max; }
  };

  struct Pattern {
    const char* keyword;
    std::shared_ptr<const StringAutomaton> narrow;
    /// Null for any string. It is made from `wide_source`, and only if something may need the opposite of the pattern.
    std::shared_ptr<const StringAutomaton> wide{};
    std::optional<std::string_view> wide_source{};
    uint32_t max_length = Grammar::kUnbounded;  // of `narrow`

    bool matches(std::string_view text, Leaning leaning, WorkLimit& work) const;
  };

  /// From patternProperties. `names.narrow` is null if the pattern is not enforced.
  struct PatternProperty {
    Pattern names;
    const Schema* value;
  };

  /// An item at `first` or later meets `value`.
  struct SomeItem {
    const Schema* value;
    size_t first = 0;
  };

  /// A property's name and value meet these.
  struct SomeProperty {
    const Schema* name;
    const Schema* value;
  };

  std::string place{};
  /// For a negation and what is derived from one: the keyword to report if it cannot be enforced.
  const char* origin = nullptr;
  /// Whether the compiler made it, to describe a way to fail another schema.
  bool is_derived = false;
  /// Whether it has a keyword of its own to enforce, beyond `all_of`.
  bool constrains = false;
  unsigned types = kAnyType;
  bool states_type = false;
  /// From enum and const, by canonical_text.
  std::optional<std::map<std::string, const Json*>> values{};
  NumberRange range{};
  /// For each bound, the numbers that fail it.
  std::vector<NumberRange> beyond_range{};
  std::optional<Divisor> divisor{};
  std::optional<Divisor> non_divisor{};

  Count length{};
  std::vector<Pattern> patterns{};

  Count item_count{};
  std::vector<const Schema*> prefix_items{};
  const Schema* other_items = nullptr;
  std::optional<SomeItem> some_item{};

  Count property_count{};
  bool lists_properties = false;
  std::vector<std::string_view> property_order{};
  std::map<std::string_view, const Schema*> properties{};
  std::vector<std::string_view> required{};
  const Schema* other_properties = nullptr;
  const Schema* property_names = nullptr;
  std::vector<PatternProperty> pattern_properties{};
  std::optional<SomeProperty> some_property{};

  /// From $ref and allOf. Each anyOf and oneOf is here too, as a schema that has only `options`, and each not, if and
  /// dependency, as one that has only `negated`. Free of cycles.
  std::vector<const Schema*> all_of{};
  std::vector<const Schema*> options{};
  bool has_exclusive_options = false;
  /// The value must not meet this.
  const Schema* negated = nullptr;

  bool accepts_anything() const { return !constrains && all_of.empty(); }
  /// Null if there is no constraint.
  const Schema* item(size_t index) const { return index < prefix_items.size() ? prefix_items[index] : other_items; }
  /// The schemas that apply to the value of a property.
  std::vector<const Schema*> property(std::string_view name, Leaning leaning, WorkLimit& work) const;
};

struct SchemaDocument {
  /// The root comes first.
  std::deque<Schema> schemas;
  std::set<std::string> unenforced;

  Schema& add(std::string place, WorkLimit& work);
  /// A schema for the values that do not meet `schema`, on behalf of `keyword` at `place`.
  Schema& add_negation(const Schema* schema, const char* keyword, std::string place, WorkLimit& work);

  void report(std::string_view keyword, const Schema& schema) {
    unenforced.insert(std::string(schema.origin != nullptr ? schema.origin : keyword) + " at " + schema.place);
  }
};

/// In code points. `text` is valid UTF-8.
size_t string_length(std::string_view text);

/// A text that is equal for values that JSON Schema treats as equal: 1.0 and 1, or objects in any key order.
std::string canonical_text(const Json& value, WorkLimit& work);

}  // namespace lowbit

#include "text/grammar/schema/schema_reader.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/grammar/schema/schema_references.h"
#include "text/grammar/schema/string_formats.h"

namespace lowbit {
namespace {

constexpr size_t kMaxValueDepth = 128;
constexpr size_t kMaxCombinationDepth = 64;

constexpr const char* kNeverEnforced[] = {"maxContains", "$dynamicRef", "$recursiveRef", "unevaluatedItems",
                                          "unevaluatedProperties"};

constexpr std::pair<std::string_view, unsigned> kTypeNames[] = {
    {"null", Schema::kNull},     {"boolean", Schema::kBoolean}, {"integer", Schema::kInteger},
    {"number", Schema::kNumber}, {"string", Schema::kString},   {"array", Schema::kArray},
    {"object", Schema::kObject}};

/// Refuses JSON that the parser could not have produced, since later code recurses into values and decodes strings.
void check_plain_json(const Json& value, size_t depth) {
  const auto check_text = [](std::string_view text) {
    if (find_invalid_utf8(text) != std::string_view::npos) fail("the schema has a string that is not valid UTF-8");
  };
  if (value.is_string()) check_text(value.get_ref<const std::string&>());
  if (value.is_number_float() && !std::isfinite(value.get<double>()))
    fail("the schema has a number that is not finite");
  if (!value.is_structured()) return;
  if (depth == kMaxValueDepth) fail("the schema is nested too deeply: the limit is {} levels", kMaxValueDepth);
  for (auto child = value.begin(); child != value.end(); ++child) {
    if (value.is_object()) check_text(child.key());
    check_plain_json(*child, depth + 1);
  }
}

class SchemaReader {
 public:
  SchemaReader(const Json& root, WorkLimit& work) : root_(root), work_(work), references_(root, work) {}

  SchemaDocument read() && {
    check_plain_json(root_, 0);
    enqueue(root_, "#", &root_);
    for (; !queue_.empty(); queue_.pop_front()) {
      schema_ = queue_.front().schema;
      json_ = queue_.front().json;
      resource_ = queue_.front().resource;
      read_keywords();
    }
    for (const Schema& schema : document_.schemas) height_of(schema, 0);
    const auto negates = [](const Schema& schema) { return schema.negated != nullptr || schema.has_exclusive_options; };
    if (std::ranges::any_of(document_.schemas, negates)) compile_wide_patterns();
    return std::move(document_);
  }

 private:
  struct Unread {
    Schema* schema;
    const Json* json;
    const Json* resource;  // what "#" means there
  };

  const Schema* enqueue(const Json& json, std::string place, const Json* resource) {
    Schema*& schema = schema_of_[&json];
    if (schema == nullptr) {
      schema = &document_.add(std::move(place), work_);
      queue_.push_back({schema, &json, references_.resource_at(json, resource)});
    }
    return schema;
  }

  [[noreturn]] void refuse(std::string_view keyword, std::string_view expected) const {
    fail("the schema's {} at {} must be {}", keyword, schema_->place, expected);
  }

  const Json* find(const char* keyword) const {
    const auto found = json_->find(keyword);
    return found == json_->end() ? nullptr : &*found;
  }

  /// Like `find`, but also marks the schema as constraining its value.
  const Json* take(const char* keyword) {
    const Json* value = find(keyword);
    if (value != nullptr) schema_->constrains = true;
    return value;
  }

  bool flag(const char* keyword) const {
    const Json* value = find(keyword);
    if (value != nullptr && !value->is_boolean()) refuse(keyword, "true or false");
    return value != nullptr && value->get<bool>();
  }

  const std::string& text(const char* keyword, const Json& value) const {
    if (!value.is_string()) refuse(keyword, "a string");
    return value.get_ref<const std::string&>();
  }

  /// The members of a keyword's value, which must be an object. Empty if the keyword is absent.
  const Json::object_t& entries(const char* keyword) {
    static const Json::object_t none;
    const Json* value = take(keyword);
    if (value != nullptr && !value->is_object()) refuse(keyword, "an object");
    return value == nullptr ? none : value->get_ref<const Json::object_t&>();
  }

  std::vector<std::string_view> names(const char* keyword, const Json& list) const {
    if (!list.is_array()) refuse(keyword, "an array of names");
    std::vector<std::string_view> result;
    for (const Json& name : list) {
      if (!name.is_string()) refuse(keyword, "an array of names");
      result.emplace_back(name.get_ref<const std::string&>());
    }
    return result;
  }

  const Schema* subschema(const char* keyword) {
    const Json* value = take(keyword);
    return value == nullptr ? nullptr : enqueue(*value, place_below(schema_->place, keyword), resource_);
  }

  std::vector<const Schema*> subschemas(const char* keyword, const Json& list) {
    if (!list.is_array()) refuse(keyword, "an array of schemas");
    const std::string place = place_below(schema_->place, keyword);
    std::vector<const Schema*> schemas(list.size());
    for (size_t i = 0; i < list.size(); ++i) {
      schemas[i] = enqueue(list[i], place_below(place, std::to_string(i)), resource_);
    }
    return schemas;
  }

  Schema::Count count(const char* min_keyword, const char* max_keyword) {
    const auto read_one = [&](const char* keyword, uint32_t absent) {
      const Json* value = take(keyword);
      if (value == nullptr) return absent;
      const double number = value->is_number() ? value->get<double>() : -1;
      if (number < 0 || number != std::floor(number)) refuse(keyword, "an integer, 0 or more");
      if (keyword == min_keyword && number >= Grammar::kUnbounded) refuse(keyword, "below 2^32 - 1");
      return static_cast<uint32_t>(std::min<double>(number, Grammar::kUnbounded - 1));
    };
    return {read_one(min_keyword, 0), read_one(max_keyword, Grammar::kUnbounded)};
  }

  void read_keywords() {
    if (json_->is_boolean()) {
      schema_->constrains = !json_->get<bool>();
      if (schema_->constrains) schema_->types = 0;
      return;
    }
    if (!json_->is_object()) fail("the schema at {} must be an object, true or false", schema_->place);
    read_type();
    read_values();
    read_number();
    read_string();
    read_array();
    read_object();
    read_combinations();
    read_conditions();
    for (const char* keyword : kNeverEnforced) {
      if (find(keyword) != nullptr) document_.report(keyword, *schema_);
    }
  }

  void read_type() {
    const Json* type = take("type");
    if (type == nullptr) return;
    schema_->states_type = true;
    const auto bits_of = [&](const Json& name) {
      for (const auto& [known, bits] : kTypeNames) {
        if (name.is_string() && name.get_ref<const std::string&>() == known) return bits;
      }
      refuse("type", "null, boolean, integer, number, string, array or object, or a list of them");
    };
    schema_->types = type->is_array() ? 0 : bits_of(*type);
    if (type->is_array()) {
      for (const Json& name : *type) schema_->types |= bits_of(name);
    }
    if (flag("nullable")) schema_->types |= Schema::kNull;
  }

  void read_values() {
    if (const Json* list = take("enum")) {
      if (!list->is_array()) refuse("enum", "an array");
      schema_->values.emplace();
      for (const Json& value : *list) schema_->values->emplace(canonical_text(value, work_), &value);
    }
    if (const Json* value = take("const")) {
      const std::string key = canonical_text(*value, work_);
      const bool is_listed = !schema_->values || schema_->values->contains(key);
      schema_->values.emplace();
      if (is_listed) schema_->values->emplace(key, value);
    }
  }

  void read_number() {
    const auto read_bound = [&](const char* keyword, const char* exclusive_keyword, auto narrow,
                                auto narrow_other_end) {
      const auto add_bound = [&](const Json& bound, bool is_exclusive) {
        (schema_->range.*narrow)(bound, is_exclusive);
        (schema_->beyond_range.emplace_back().*narrow_other_end)(bound, !is_exclusive);
      };
      const Json* exclusive = take(exclusive_keyword);
      // In draft 4 and OpenAPI 3.0 the exclusive keyword is a boolean that modifies the other.
      const bool is_flag = exclusive != nullptr && exclusive->is_boolean();
      if (const Json* bound = take(keyword)) {
        if (!bound->is_number()) refuse(keyword, "a number");
        add_bound(*bound, is_flag && exclusive->get<bool>());
      }
      if (exclusive == nullptr || is_flag) return;
      if (!exclusive->is_number()) refuse(exclusive_keyword, "a number");
      add_bound(*exclusive, true);
    };
    read_bound("minimum", "exclusiveMinimum", &NumberRange::raise_low, &NumberRange::lower_high);
    read_bound("maximum", "exclusiveMaximum", &NumberRange::lower_high, &NumberRange::raise_low);

    if (const Json* factor = take("multipleOf")) {
      if (!factor->is_number() || factor->get<double>() <= 0) refuse("multipleOf", "a number above 0");
      schema_->divisor = to_divisor(to_decimal(*factor));
      if (!schema_->divisor) document_.report("multipleOf", *schema_);
    }
  }

  /// Null if the pattern is not enforced.
  std::shared_ptr<const StringAutomaton> strings_of(std::string_view pattern, Leaning leaning) {
    work_.spend(pattern.size() / 16);
    const auto [entry, is_new] = patterns_.try_emplace({std::string(pattern), leaning});
    if (!is_new) return entry->second;
    if (auto strings = compile_pattern(pattern, leaning, work_)) {
      entry->second = std::make_shared<const StringAutomaton>(std::move(*strings));
    }
    return entry->second;
  }

  void read_string() {
    schema_->length = count("minLength", "maxLength");
    // OpenAPI has formats for numbers too, which are annotations.
    if ((schema_->types & Schema::kString) == 0) return;
    if (const Json* pattern = take("pattern")) {
      const std::string& source = text("pattern", *pattern);
      const auto [rest, max_length] = split_off_length(source).value_or(LimitedPattern{source, Grammar::kUnbounded});
      if (auto strings = strings_of(rest, Leaning::narrow)) {
        schema_->patterns.push_back(
            {.keyword = "pattern", .narrow = std::move(strings), .wide_source = source, .max_length = max_length});
      } else {
        document_.report("pattern", *schema_);
      }
    }
    if (const Json* format = take("format")) read_format(text("format", *format));
  }

  void read_format(std::string_view name) {
    const bool has_pattern = !schema_->patterns.empty();
    const std::optional<StringFormat> format = find_string_format(name);
    if (!format) {
      // Zod gives its own formats a name, and a pattern that says what the name means. "regex" is JSON Schema's.
      const bool is_explained = has_pattern && name != "regex";
      if (!is_explained && !is_descriptive_format(name)) document_.report("format", *schema_);
      return;
    }
    if (has_pattern) {
      const auto both = intersection(*format->strings, *schema_->patterns[0].narrow, work_);
      if (!both || accepts_nothing(*both)) return document_.report("format", *schema_);
    }
    schema_->patterns.push_back({.keyword = "format", .narrow = format->strings, .max_length = format->max_length});
    if (!format->outline.empty()) schema_->patterns.back().wide_source = format->outline;
  }

  void compile_wide_patterns() {
    for (Schema& schema : document_.schemas) {
      for (Schema::Pattern& pattern : schema.patterns) {
        if (pattern.wide_source) pattern.wide = strings_of(*pattern.wide_source, Leaning::wide);
      }
    }
  }

  void read_array() {
    schema_->item_count = count("minItems", "maxItems");
    // Before draft 2020, `items` could be the prefix.
    const Json* items = find("items");
    const bool is_old_tuple = items != nullptr && items->is_array() && find("prefixItems") == nullptr;
    const char* prefix_keyword = is_old_tuple ? "items" : "prefixItems";
    if (const Json* prefix = take(prefix_keyword)) schema_->prefix_items = subschemas(prefix_keyword, *prefix);
    schema_->other_items = subschema(is_old_tuple ? "additionalItems" : "items");
    if (flag("uniqueItems") && schema_->item_count.max > 1 && (schema_->types & Schema::kArray) != 0) {
      document_.report("uniqueItems", *schema_);
    }
    if (const Schema* item = subschema("contains")) {
      const Json* least = find("minContains");
      if (least == nullptr || *least != 0) schema_->some_item = {item};
      if (least != nullptr && *least != 0 && *least != 1) document_.report("minContains", *schema_);
    }
  }

  void read_object() {
    schema_->property_count = count("minProperties", "maxProperties");
    schema_->lists_properties = find("properties") != nullptr;
    const std::string place = place_below(schema_->place, "properties");
    for (const auto& [name, value] : entries("properties")) {
      schema_->property_order.push_back(name);
      schema_->properties.emplace(name, enqueue(value, place_below(place, name), resource_));
    }
    for (const auto& [source, value] : entries("patternProperties")) {
      Schema::Pattern pattern{"patternProperties", strings_of(source, Leaning::narrow),
                              strings_of(source, Leaning::wide)};
      if (!pattern.wide) pattern.narrow = nullptr;
      if (!pattern.narrow) document_.report(pattern.keyword, *schema_);
      const std::string below = place_below(place_below(schema_->place, pattern.keyword), source);
      schema_->pattern_properties.push_back({std::move(pattern), enqueue(value, below, resource_)});
    }
    if (const Json* required = take("required")) schema_->required = names("required", *required);
    schema_->other_properties = subschema("additionalProperties");
    schema_->property_names = subschema("propertyNames");
  }

  void read_combinations() {
    if (const Json* list = find("allOf")) schema_->all_of = subschemas("allOf", *list);
    if (const Json* reference = find("$ref")) read_reference(text("$ref", *reference));
    for (const char* keyword : {"anyOf", "oneOf"}) {
      const Json* list = find(keyword);
      if (list == nullptr) continue;
      Schema& choice = document_.add(schema_->place, work_);
      choice.constrains = true;
      choice.options = subschemas(keyword, *list);
      if (choice.options.empty()) refuse(keyword, "an array of at least one schema");
      choice.has_exclusive_options = keyword == std::string_view("oneOf");
      schema_->all_of.push_back(&choice);
    }
  }

  void read_reference(const std::string& reference) {
    auto target = references_.find(reference, resource_, schema_->place);
    if (!target) return document_.report("$ref", *schema_);
    schema_->all_of.push_back(enqueue(*target->json, std::move(target->place), target->resource));
  }

  const Schema* negation(const Schema* schema, const char* keyword) {
    return &document_.add_negation(schema, keyword, schema_->place, work_);
  }

  /// "If A then B" is "not (A and not B)".
  void add_implication(const Schema* condition, const Schema* consequence, const char* keyword) {
    Schema& breach = document_.add(schema_->place, work_);
    breach.all_of = {condition, negation(consequence, keyword)};
    schema_->all_of.push_back(negation(&breach, keyword));
  }

  void read_conditions() {
    if (const Schema* unwanted = subschema("not")) schema_->all_of.push_back(negation(unwanted, "not"));
    if (find("if") != nullptr && (find("then") != nullptr || find("else") != nullptr)) {
      const Schema* condition = subschema("if");
      if (const Schema* then = subschema("then")) add_implication(condition, then, "if");
      if (const Schema* other = subschema("else")) add_implication(negation(condition, "if"), other, "if");
    }
    for (const char* keyword : {"dependencies", "dependentRequired", "dependentSchemas"}) {
      const std::string place = place_below(schema_->place, keyword);
      for (const auto& [name, need] : entries(keyword)) {
        const Schema* consequence =
            need.is_array() ? object_with(names(keyword, need)) : enqueue(need, place_below(place, name), resource_);
        add_implication(object_with({name}), consequence, keyword);
      }
    }
  }

  const Schema* object_with(std::vector<std::string_view> required) {
    Schema& object = document_.add(schema_->place, work_);
    object.constrains = true;
    object.types = Schema::kObject;
    object.required = std::move(required);
    return &object;
  }

  /// The longest chain of schemas that apply to the same value as this one.
  size_t height_of(const Schema& schema, size_t depth) {
    constexpr size_t kOnPath = ~size_t{0};
    const auto [entry, is_new] = heights_.try_emplace(&schema, kOnPath);
    size_t& height = entry->second;
    if (!is_new && height == kOnPath) {
      fail("the schema at {} refers to itself without going into an object or array", schema.place);
    }
    if (depth + (is_new ? 0 : height) > kMaxCombinationDepth) {
      fail("the schema at {} lies under more than {} levels of $ref, allOf, anyOf, oneOf and not", schema.place,
           kMaxCombinationDepth);
    }
    if (!is_new) return height;
    size_t longest = schema.negated != nullptr ? height_of(*schema.negated, depth + 1) + 1 : 0;
    for (const Schema* part : schema.options.empty() ? schema.all_of : schema.options) {
      const size_t level = part->options.empty() ? 1 : 0;
      longest = std::max(longest, level + height_of(*part, depth + level));
    }
    return height = longest;
  }

  const Json& root_;
  WorkLimit& work_;
  SchemaReferences references_;
  SchemaDocument document_;
  std::deque<Unread> queue_;
  std::unordered_map<const Json*, Schema*> schema_of_;
  std::map<std::pair<std::string, Leaning>, std::shared_ptr<const StringAutomaton>> patterns_;
  std::unordered_map<const Schema*, size_t> heights_;
  // The schema that is being read.
  Schema* schema_ = nullptr;
  const Json* json_ = nullptr;
  const Json* resource_ = nullptr;
};

}  // namespace

SchemaDocument read_schema(const Json& root, WorkLimit& work) {
  return SchemaReader(root, work).read();
}

}  // namespace lowbit

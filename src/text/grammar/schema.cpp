#include "text/grammar/schema.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/printable.h"
#include "text/grammar/pattern.h"

namespace lowbit {
namespace {

constexpr size_t kMaxValueDepth = 128;
constexpr size_t kMaxCombinationDepth = 64;
constexpr size_t kMaxPlaceBytes = 400;
constexpr size_t kStepsPerSchema = 100;

constexpr const char* kNeverEnforced[] = {"not",
                                          "if",
                                          "then",
                                          "else",
                                          "contains",
                                          "minContains",
                                          "maxContains",
                                          "dependentRequired",
                                          "dependentSchemas",
                                          "dependencies",
                                          "$dynamicRef",
                                          "$recursiveRef",
                                          "unevaluatedItems",
                                          "unevaluatedProperties",
                                          "patternProperties"};

constexpr std::pair<std::string_view, unsigned> kTypeNames[] = {
    {"null", Schema::kNull},       {"boolean", Schema::kBoolean},
    {"integer", Schema::kInteger}, {"number", Schema::kInteger | Schema::kFraction},
    {"string", Schema::kString},   {"array", Schema::kArray},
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

std::string place_below(const std::string& place, std::string_view step) {
  if (place.size() > kMaxPlaceBytes) return place.ends_with("/...") ? place : place + "/...";
  return place + "/" + printable(replace_all(replace_all(step.substr(0, kMaxPlaceBytes), "~", "~0"), "/", "~1"));
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = text.data() + i + 1;
    if (text[i] == '%' && i + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

class SchemaReader {
 public:
  explicit SchemaReader(WorkLimit& work) : work_(work) {}

  SchemaDocument read(const Json& root) && {
    check_plain_json(root, 0);
    enqueue(root, "#", &root);
    for (; !queue_.empty(); queue_.pop_front()) {
      schema_ = queue_.front().schema;
      json_ = queue_.front().json;
      resource_ = queue_.front().resource;
      read_keywords();
    }
    for (const Schema& schema : document_.schemas) height_of(schema, 0);
    return std::move(document_);
  }

 private:
  struct Unread {
    Schema* schema;
    const Json* json;
    const Json* resource;  // what "#" means there
  };

  Schema& add_schema(std::string place) {
    work_.spend(kStepsPerSchema);
    return document_.schemas.emplace_back(Schema{.place = std::move(place)});
  }

  const Json* resource_at(const Json& json, const Json* outer) {
    const auto* id = json.is_object() ? child_of(json, "$id") : nullptr;
    return id != nullptr && id->is_string() && !id->get_ref<const std::string&>().starts_with('#') ? &json : outer;
  }

  const Schema* enqueue(const Json& json, std::string place, const Json* resource) {
    Schema*& schema = schema_of_[&json];
    if (schema == nullptr) {
      schema = &add_schema(std::move(place));
      queue_.push_back({schema, &json, resource_at(json, resource)});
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
    for (const char* keyword : kNeverEnforced) {
      if (find(keyword) != nullptr) document_.report(keyword, *schema_);
    }
  }

  void read_type() {
    const Json* type = take("type");
    if (type == nullptr) return;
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
    const auto read_bound = [&](const char* keyword, const char* exclusive_keyword, auto narrow) {
      const Json* exclusive = take(exclusive_keyword);
      // In draft 4 and OpenAPI 3.0 the exclusive keyword is a boolean that modifies the other.
      const bool is_flag = exclusive != nullptr && exclusive->is_boolean();
      if (const Json* bound = take(keyword)) {
        if (!bound->is_number()) refuse(keyword, "a number");
        (schema_->range.*narrow)(*bound, is_flag && exclusive->get<bool>());
      }
      if (exclusive == nullptr || is_flag) return;
      if (!exclusive->is_number()) refuse(exclusive_keyword, "a number");
      (schema_->range.*narrow)(*exclusive, true);
    };
    read_bound("minimum", "exclusiveMinimum", &NumberRange::raise_low);
    read_bound("maximum", "exclusiveMaximum", &NumberRange::lower_high);

    if (const Json* factor = take("multipleOf")) {
      if (!factor->is_number() || factor->get<double>() <= 0) refuse("multipleOf", "a number above 0");
      if (factor->get<double>() == 1) {
        schema_->types &= ~unsigned{Schema::kFraction};
      } else {
        document_.report("multipleOf", *schema_);
      }
    }
  }

  void read_string() {
    schema_->length = count("minLength", "maxLength");
    const auto add_pattern = [&](const char* keyword, std::optional<StringAutomaton> strings) {
      if (strings) {
        schema_->patterns.push_back({keyword, std::move(*strings)});
      } else {
        document_.report(keyword, *schema_);
      }
    };
    if (const Json* pattern = take("pattern"))
      add_pattern("pattern", compile_pattern(text("pattern", *pattern), work_));
    // OpenAPI has formats for numbers too, which are annotations.
    if (const Json* format = take("format"); format != nullptr && (schema_->types & Schema::kString) != 0) {
      const std::string pattern = pattern_of_format(text("format", *format));
      add_pattern("format", pattern.empty() ? std::nullopt : compile_pattern(pattern, work_));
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
    if (flag("uniqueItems") && schema_->item_count.max > 1) document_.report("uniqueItems", *schema_);
  }

  void read_object() {
    schema_->property_count = count("minProperties", "maxProperties");
    if (const Json* properties = take("properties")) {
      if (!properties->is_object()) refuse("properties", "an object");
      schema_->lists_properties = true;
      const std::string place = place_below(schema_->place, "properties");
      for (const auto& [name, value] : properties->get_ref<const Json::object_t&>()) {
        schema_->property_order.push_back(name);
        schema_->properties.emplace(name, enqueue(value, place_below(place, name), resource_));
      }
    }
    if (const Json* required = take("required")) {
      const auto is_name = [](const Json& name) { return name.is_string(); };
      if (!required->is_array() || !std::all_of(required->begin(), required->end(), is_name)) {
        refuse("required", "an array of names");
      }
      for (const Json& name : *required) schema_->required.emplace_back(name.get_ref<const std::string&>());
    }
    schema_->other_properties = subschema("additionalProperties");
    schema_->property_names = subschema("propertyNames");
    schema_->has_pattern_properties = find("patternProperties") != nullptr;
  }

  void read_combinations() {
    if (const Json* list = find("allOf")) schema_->all_of = subschemas("allOf", *list);
    if (const Json* reference = find("$ref")) read_reference(text("$ref", *reference));
    for (const char* keyword : {"anyOf", "oneOf"}) {
      const Json* list = find(keyword);
      if (list == nullptr) continue;
      Schema& choice = add_schema(schema_->place);
      choice.constrains = true;
      choice.options = subschemas(keyword, *list);
      if (choice.options.empty()) refuse(keyword, "an array of at least one schema");
      choice.has_exclusive_options = keyword == std::string_view("oneOf");
      schema_->all_of.push_back(&choice);
    }
  }

  void read_reference(const std::string& reference) {
    if (reference != "#" && !reference.starts_with("#/")) return document_.report("$ref", *schema_);
    const std::string pointer = percent_decoded(reference);
    const Json* target = resource_;
    const Json* resource = resource_;
    std::string place = "#";
    for (size_t slash = 1, end = 0; slash < pointer.size(); slash = end) {
      end = std::min(pointer.find('/', slash + 1), pointer.size());
      const std::string step =
          replace_all(replace_all(pointer.substr(slash + 1, end - slash - 1), "~1", "/"), "~0", "~");
      resource = resource_at(*target, resource);
      target = child_of(*target, step);
      if (target == nullptr) fail("the schema's $ref at {} leads nowhere: '{}'", schema_->place, printable(reference));
      place = place_below(place, step);
    }
    schema_->all_of.push_back(enqueue(*target, std::move(place), resource));
  }

  /// Looks up a child through a cached index, since Json searches an object's keys linearly.
  const Json* child_of(const Json& parent, std::string_view step) {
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

  /// The longest chain of schemas that apply to the same value as this one.
  size_t height_of(const Schema& schema, size_t depth) {
    constexpr size_t kOnPath = ~size_t{0};
    const auto [entry, is_new] = heights_.try_emplace(&schema, kOnPath);
    size_t& height = entry->second;
    if (!is_new && height == kOnPath) {
      fail("the schema at {} refers to itself without going into an object or array", schema.place);
    }
    if (depth + (is_new ? 0 : height) > kMaxCombinationDepth) {
      fail("the schema at {} lies under more than {} levels of $ref, allOf, anyOf and oneOf", schema.place,
           kMaxCombinationDepth);
    }
    if (!is_new) return height;
    size_t longest = 0;
    for (const Schema* part : schema.options.empty() ? schema.all_of : schema.options) {
      const size_t level = part->options.empty() ? 1 : 0;
      longest = std::max(longest, level + height_of(*part, depth + level));
    }
    return height = longest;
  }

  WorkLimit& work_;
  SchemaDocument document_;
  std::deque<Unread> queue_;
  std::unordered_map<const Json*, Schema*> schema_of_;
  std::unordered_map<const Json*, std::map<std::string_view, const Json*>> children_of_;
  std::unordered_map<const Schema*, size_t> heights_;
  // The schema that is being read.
  Schema* schema_ = nullptr;
  const Json* json_ = nullptr;
  const Json* resource_ = nullptr;
};

}  // namespace

SchemaDocument read_schema(const Json& root, WorkLimit& work) {
  return SchemaReader(work).read(root);
}

std::string canonical_text(const Json& value, WorkLimit& work) {
  std::string text;
  if (value.is_structured()) {
    std::vector<std::string> parts;
    for (auto child = value.begin(); child != value.end(); ++child) {
      parts.push_back((value.is_object() ? Json(child.key()).dump() : "") + canonical_text(*child, work));
    }
    if (value.is_object()) std::sort(parts.begin(), parts.end());
    text = value.is_object() ? "{" : "[";
    for (const std::string& part : parts) text += part + ",";
    text += ")";
  } else {
    text = value.is_number() ? to_text(to_decimal(value)) : value.dump();
  }
  work.spend(4 + text.size() / 8);
  return text;
}

}  // namespace lowbit

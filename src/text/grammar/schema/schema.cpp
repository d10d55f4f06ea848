#include "text/grammar/schema/schema.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

namespace lowbit {

bool Schema::Pattern::matches(std::string_view text, Leaning leaning, WorkLimit& work) const {
  if (leaning == Leaning::wide) return !wide || accepts(*wide, text, work);
  return string_length(text) <= max_length && accepts(*narrow, text, work);
}

std::vector<const Schema*> Schema::property(std::string_view name, Leaning leaning, WorkLimit& work) const {
  std::vector<const Schema*> schemas;
  if (const auto found = properties.find(name); found != properties.end()) schemas.push_back(found->second);
  bool is_covered = !schemas.empty();
  work.spend(pattern_properties.size());
  for (const auto& [names, value] : pattern_properties) {
    if (names.narrow && names.matches(name, opposite(leaning), work)) schemas.push_back(value);
    is_covered = is_covered || !names.narrow || names.matches(name, leaning, work);
  }
  if (!is_covered && other_properties != nullptr) schemas.push_back(other_properties);
  return schemas;
}

Schema& SchemaDocument::add(std::string place, WorkLimit& work) {
  constexpr size_t kStepsPerSchema = 100;
  work.spend(kStepsPerSchema);
  return schemas.emplace_back(Schema{.place = std::move(place)});
}

Schema& SchemaDocument::add_negation(const Schema* schema, const char* keyword, std::string place, WorkLimit& work) {
  Schema& negation = add(std::move(place), work);
  negation.origin = keyword;
  negation.constrains = true;
  negation.negated = schema;
  return negation;
}

size_t string_length(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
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

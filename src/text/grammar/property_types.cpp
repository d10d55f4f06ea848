#include "text/grammar/property_types.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include <nlohmann/json.hpp>

#include "text/grammar/schema/schema_reader.h"
#include "text/grammar/schema/value_check.h"

namespace lowbit {
namespace {

/// A set of bits, or nothing if a schema has no say.
using OptionalBits = std::optional<unsigned>;

using BitsOf = std::function<OptionalBits(const Schema&)>;

/// Combines `bits_of` over the schemas that apply to one value: AND for those that all hold, and OR for branches.
OptionalBits fold_bits(const Schema& root, const BitsOf& bits_of, WorkLimit& work) {
  // References can reach one schema by exponentially many paths.
  std::map<const Schema*, OptionalBits> known;
  const BitsOf fold = [&](const Schema& schema) {
    work.spend(1);
    if (const auto found = known.find(&schema); found != known.end()) return found->second;
    OptionalBits bits = schema.options.empty() ? bits_of(schema) : std::nullopt;
    for (const Schema* option : schema.options) {
      if (const OptionalBits more = fold(*option)) bits = bits.value_or(0) | *more;
    }
    for (const Schema* part : schema.all_of) {
      if (const OptionalBits more = fold(*part)) bits = bits.value_or(Schema::kAnyType) & *more;
    }
    return known[&schema] = bits;
  };
  return fold(root);
}

/// Folds over the schemas for one property. A branch that says nothing of it does not count, since the branches that do
/// are the ones that generate it.
unsigned fold_property(const Schema& root, std::string_view name, const std::function<unsigned(const Schema&)>& bits_of,
                       WorkLimit& work) {
  const auto in_object = [&](const Schema& object) {
    OptionalBits bits;
    for (const Schema* part : object.property(name, Leaning::wide, work))
      bits = bits.value_or(Schema::kAnyType) & bits_of(*part);
    return bits;
  };
  return fold_bits(root, in_object, work).value_or(Schema::kAnyType);
}

unsigned own_types(const Schema& schema) {
  if (!schema.values) return schema.types;
  unsigned listed = 0;
  for (const auto& [text, value] : *schema.values) listed |= type_of(*value);
  return schema.types & listed;
}

}  // namespace

PropertyTypes::PropertyTypes(const Json& schema) : schema_(std::make_shared<const Json>(schema)) {
  WorkLimit work;
  document_ = std::make_shared<const SchemaDocument>(read_schema(*schema_, work));
  std::set<std::string_view> names;
  const auto add_names = [&](const Schema& part) {
    work.spend(part.property_order.size() + part.required.size());
    names.insert(part.property_order.begin(), part.property_order.end());
    names.insert(part.required.begin(), part.required.end());
    return 0U;
  };
  fold_bits(document_->schemas.front(), add_names, work);
  names_ = {names.begin(), names.end()};
}

bool PropertyTypes::may_be_string(std::string_view name) const {
  return (types_of(name) & Schema::kString) != 0;
}

bool PropertyTypes::may_be_other(std::string_view name) const {
  return (types_of(name) & ~unsigned{Schema::kString}) != 0;
}

bool PropertyTypes::accepts(std::string_view name, const Json& value) const {
  WorkLimit work;
  const auto verdict = [&](const Schema& part) {
    Conjunction all;
    conjoin(all, &part, work);
    return satisfies(value, all, Leaning::narrow, work) ? 1U : 0U;
  };
  return fold_property(document_->schemas.front(), name, verdict, work) != 0;
}

std::vector<std::string> PropertyTypes::names_typed_by_branch() const {
  std::vector<std::string> found;
  WorkLimit work;
  const auto has_branches = [](const Schema& part) { return !part.options.empty(); };
  if (std::ranges::none_of(document_->schemas, has_branches)) return found;
  for (const std::string& name : names_) {
    std::vector<unsigned> each;
    const auto types_in = [&](const Schema& part) {
      return each.emplace_back(fold_bits(part, own_types, work).value_or(Schema::kAnyType));
    };
    const unsigned all = fold_property(document_->schemas.front(), name, types_in, work);
    const auto is_narrower = [&](unsigned types) { return (types & Schema::kString) != 0 && (all & ~types) != 0; };
    if (std::ranges::any_of(each, is_narrower)) found.push_back(name);
  }
  return found;
}

unsigned PropertyTypes::types_of(std::string_view name) const {
  WorkLimit work;
  const auto types_in = [&](const Schema& part) { return fold_bits(part, own_types, work).value_or(Schema::kAnyType); };
  return fold_property(document_->schemas.front(), name, types_in, work);
}

}  // namespace lowbit

#include "text/grammar/property_types.h"

#include <functional>
#include <set>

#include <nlohmann/json.hpp>

#include "text/grammar/conjunction.h"

namespace lowbit {
namespace {

/// Combines `bits_of` over the schemas that apply to one value: AND for those that all hold, and OR for branches.
unsigned fold_bits(const Schema* schema, const std::function<unsigned(const Schema&)>& bits_of, WorkLimit& work) {
  work.spend(1);
  if (schema == nullptr) return Schema::kAnyType;
  unsigned bits = schema->options.empty() ? bits_of(*schema) : 0;
  for (const Schema* option : schema->options) bits |= fold_bits(option, bits_of, work);
  for (const Schema* part : schema->all_of) bits &= fold_bits(part, bits_of, work);
  return bits;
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
  fold_bits(&document_->schemas.front(), add_names, work);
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
  const auto verdict = [&](const Schema& object) {
    return satisfies(value, conjunction_for_property({&object}, name, work), work) ? 1U : 0U;
  };
  return fold_bits(&document_->schemas.front(), verdict, work) != 0;
}

unsigned PropertyTypes::types_of(std::string_view name) const {
  WorkLimit work;
  const auto types_in = [&](const Schema& object) {
    unsigned types = Schema::kAnyType;
    for (const Schema* part : conjunction_for_property({&object}, name, work))
      types &= fold_bits(part, own_types, work);
    return types;
  };
  return fold_bits(&document_->schemas.front(), types_in, work);
}

}  // namespace lowbit

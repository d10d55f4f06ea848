#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "text/grammar/schema/schema.h"

namespace lowbit {

/// The ways for a value to fail a schema.
struct Violations {
  /// A value that meets any of these fails the schema.
  std::vector<const Schema*> ways;
  /// The types of value that can also fail in ways that no schema here describes.
  unsigned incomplete_types = 0;
};

/// Derives the schemas that describe how to fail another, one level at a time: a way may negate a subschema in turn.
class ViolationTable {
 public:
  ViolationTable(SchemaDocument& document, WorkLimit& work) : document_(document), work_(work) {}

  /// Of `negation.negated`. The result lives as long as the table.
  const Violations& of(const Schema& negation);

 private:
  friend class ViolationLister;

  SchemaDocument& document_;
  WorkLimit& work_;
  std::map<const Schema*, Violations> violations_;
  /// By the negated schema, and the keyword and place to report.
  std::map<std::tuple<const Schema*, std::string_view, std::string_view>, const Schema*> negations_;
};

}  // namespace lowbit

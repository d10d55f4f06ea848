#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"

namespace lowbit {

struct SchemaDocument;

/// What an object's schema says of its properties, for reading a notation in which "12" and 12 look the same.
/// Immutable and thread-safe.
class PropertyTypes {
 public:
  /// A malformed schema is an Error.
  explicit PropertyTypes(const Json& schema);

  /// The properties that the schema names, in any of its branches.
  const std::vector<std::string>& names() const { return names_; }
  bool may_be_string(std::string_view name) const;
  bool may_be_other(std::string_view name) const;
  bool accepts(std::string_view name, const Json& value) const;
  /// Those that are a string in one of the object's branches and something else in another. A reader cannot type them.
  std::vector<std::string> names_typed_by_branch() const;

 private:
  unsigned types_of(std::string_view name) const;

  std::shared_ptr<const Json> schema_;
  std::shared_ptr<const SchemaDocument> document_;  ///< Points into `schema_`.
  std::vector<std::string> names_;
};

}  // namespace lowbit

#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "text/grammar/schema/member_list.h"
#include "text/grammar/schema/name_classes.h"
#include "text/grammar/schema/object_names.h"
#include "text/grammar/schema/value_rules.h"

namespace lowbit {

/// Rules for the objects that meet a conjunction without choices, negations or listed values.
class ObjectRules {
 public:
  using Rule = GrammarBuilder::Rule;

  explicit ObjectRules(ValueRules& values) : values_(values) {}

  Rule object(const Conjunction& all, bool is_arguments);

 private:
  /// One object that is being compiled.
  struct Layout {
    const Conjunction& all;
    /// Null for JSON's punctuation.
    const MemberRules* punctuation;
    std::vector<NamedProperty> properties;
    /// What every name must meet.
    Conjunction names{};
    bool takes_any_name = false;
  };

  void add_named(const Layout& layout, MemberList& list);
  void add_free(const Layout& layout, MemberList& list);
  /// False if no object has a number of members that the schemas allow.
  bool add_counts(const Layout& layout, MemberList& list);
  /// A schema for the names of a class that `layout` does not name.
  const Schema* free_names(const Layout& layout, const NameClass& names);
  Rule member(const Layout& layout, Rule name, const Conjunction& content);

  ValueRules& values_;
  // The variants of an object share most of their parts.
  std::map<Conjunction, std::vector<NameClass>> classes_;
  std::map<std::pair<const StringAutomaton*, std::vector<std::string_view>>, const Schema*> free_names_;
  std::map<std::tuple<std::string_view, Conjunction, bool>, Rule> named_members_;
};

}  // namespace lowbit

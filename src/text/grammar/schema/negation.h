#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "text/grammar/schema/contradictions.h"

namespace lowbit {

/// Rewrites a conjunction that has negations as a choice of conjunctions that have none.
class NegationResolver {
 public:
  NegationResolver(SchemaDocument& document, bool admits_unlisted, WorkLimit& work)
      : document_(document),
        admits_unlisted_(admits_unlisted),
        work_(work),
        violations_(document, work),
        contradictions_(violations_, work) {}

  /// Empty if there would be too many, or if some way to fail a negated schema cannot be described.
  std::optional<std::vector<Conjunction>> resolve(const Conjunction& all);

  bool is_contradictory(const Conjunction& all) { return contradictions_.is_contradictory(all); }

 private:
  /// Drops the negations that the other schemas already ensure.
  void drop_idle_negations(Conjunction& all);
  void add_way(const Conjunction& all, const Schema* way, std::vector<Conjunction>& pending);
  bool may_generate(const Conjunction& all, std::string_view name);
  /// What `way.some_property` means if this name is the one.
  const Schema* for_name(const Schema& way, std::string_view name);

  SchemaDocument& document_;
  bool admits_unlisted_;
  WorkLimit& work_;
  ViolationTable violations_;
  ContradictionFinder contradictions_;
  std::map<std::pair<const Schema*, std::string_view>, const Schema*> named_ways_;
  size_t added_properties_ = 0;
};

Conjunction without_negations(Conjunction all);

}  // namespace lowbit

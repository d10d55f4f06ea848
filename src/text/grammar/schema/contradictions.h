#pragma once

#include <map>

#include "text/grammar/schema/conjunction.h"
#include "text/grammar/schema/violations.h"

namespace lowbit {

/// Proves that no value meets a conjunction, within a small allowance of work.
class ContradictionFinder {
 public:
  ContradictionFinder(ViolationTable& violations, WorkLimit& work) : violations_(violations), work_(work) {}

  /// False if there is a value, and also if no proof is found.
  bool is_contradictory(const Conjunction& all);

 private:
  bool is_empty(const Conjunction& all, size_t depth);
  bool search(const Conjunction& all, size_t depth);
  bool has_no_array(const Conjunction& all, size_t depth);
  bool has_no_object(const Conjunction& all, size_t depth);
  /// Whether each way to meet a choice or negation in `all` contradicts the plain schemas in it.
  bool has_no_way(const Conjunction& all, const Schema& fork, size_t depth);

  ViolationTable& violations_;
  WorkLimit& work_;
  size_t last_step_ = 0;
  std::map<Conjunction, bool> known_;
};

}  // namespace lowbit

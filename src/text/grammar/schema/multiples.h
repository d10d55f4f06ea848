#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <set>

#include "text/grammar/schema/json_numbers.h"
#include "text/grammar/string_automaton.h"

namespace lowbit {

/// A value of multipleOf: units / 10^places. Division by it is exact, in decimal.
struct Divisor {
  uint64_t units = 1;
  int places = 0;

  auto operator<=>(const Divisor&) const = default;
};

/// Empty if the number, which is positive, has too many digits.
std::optional<Divisor> to_divisor(const Decimal& number);
/// Empty if the result has too many digits.
std::optional<Divisor> least_common_multiple(Divisor a, Divisor b);
bool is_multiple(const Decimal& number, Divisor divisor);

/// The numbers of a range that `divisor` divides, and that none of `non_divisors` does.
struct Multiples {
  NumberRange range{};
  bool only_integers = false;
  std::optional<Divisor> divisor{};
  std::set<Divisor> non_divisors{};
};

/// Their texts, without exponents. Unless all are integers, they have at most 15 significant digits, so that a double
/// tells any two apart. Empty if that takes too many states, or if the range may hold only numbers with more digits.
std::optional<StringAutomaton> texts_of(const Multiples& multiples, WorkLimit& work);

}  // namespace lowbit

#pragma once

#include <compare>
#include <optional>
#include <string>

#include "io/json.h"
#include "text/grammar/grammar.h"

namespace lowbit {

/// A JSON number, in which integers beyond 2^53 stay exact.
struct Decimal {
  bool negative = false;   // never for zero
  std::string whole{};     // without leading zeros, so empty below 1
  std::string fraction{};  // without trailing zeros

  std::strong_ordering operator<=>(const Decimal& other) const;
  bool operator==(const Decimal&) const = default;
};

/// `number` is finite.
Decimal to_decimal(const Json& number);
std::string to_text(const Decimal& number);
Decimal negated(Decimal number);

/// Both ends are included.
struct NumberRange {
  std::optional<Decimal> low;
  std::optional<Decimal> high;

  /// Narrows the range by a minimum or a maximum. Numbers in it then meet that bound even once read as doubles.
  void raise_low(const Json& bound, bool exclusive);
  void lower_high(const Json& bound, bool exclusive);
  void narrow(const NumberRange& other);
  bool contains(const Decimal& number) const { return (!low || *low <= number) && (!high || number <= *high); }
};

/// Gives a range the ends that it lacks: those of a 64-bit integer, or further out if its other end is.
NumberRange with_both_ends(const NumberRange& range);

/// The numbers of a range, with few enough digits to stay finite. Only numbers without any bound get an exponent.
GrammarBuilder::Rule add_json_number(GrammarBuilder& builder, const NumberRange& range, bool only_integers);

}  // namespace lowbit

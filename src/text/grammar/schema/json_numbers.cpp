#include "text/grammar/schema/json_numbers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace lowbit {
namespace {

using Rule = GrammarBuilder::Rule;

constexpr double kExactIntegers = 0x1p53;
constexpr size_t kFractionDigits = 20;
constexpr size_t kFractionDigitsOfAnyDouble = 345;

/// `text` is a number as JSON or fmt writes it.
Decimal parse_decimal(std::string text) {
  Decimal number{.negative = text.starts_with('-')};
  if (number.negative) text.erase(0, 1);
  ptrdiff_t point = 0;
  if (const size_t e = text.find('e'); e != std::string::npos) {
    point = std::stoi(text.substr(e + 1));
    text.resize(e);
  }
  point += static_cast<ptrdiff_t>(std::min(text.find('.'), text.size()));
  std::erase(text, '.');
  if (point < 0) text.insert(0, -point, '0');
  const auto whole_digits = static_cast<size_t>(std::max<ptrdiff_t>(point, 0));
  text.resize(std::max(text.size(), whole_digits), '0');
  number.whole = text.substr(0, whole_digits);
  number.fraction = text.substr(whole_digits);
  number.whole.erase(0, number.whole.find_first_not_of('0'));
  number.fraction.erase(number.fraction.find_last_not_of('0') + 1);
  if (number.whole.empty() && number.fraction.empty()) number.negative = false;
  return number;
}

/// The least number that passes a minimum (`direction` 1), or the greatest that passes a maximum (-1).
Decimal inclusive_bound(const Json& bound, bool exclusive, int direction) {
  if (!exclusive) return to_decimal(bound);
  const auto value = bound.get<double>();
  if (bound.is_number_integer() && std::abs(value) >= kExactIntegers) {
    if (value < 0 && bound != std::numeric_limits<int64_t>::min()) return to_decimal(bound.get<int64_t>() + direction);
    if (value > 0 && (direction < 0 || bound.get<uint64_t>() != std::numeric_limits<uint64_t>::max())) {
      return to_decimal(bound.get<uint64_t>() + direction);
    }
  }
  const double next = std::nextafter(value, direction * std::numeric_limits<double>::infinity());
  return std::isfinite(next) ? to_decimal(next) : parse_decimal(direction > 0 ? "1e309" : "-1e309");
}

/// The digits of a magnitude, `places` of them after the point and at least one before it.
std::string fixed_digits(const Decimal& number, size_t places, bool round_up) {
  std::string digits = (number.whole.empty() ? "0" : number.whole) + number.fraction.substr(0, places);
  if (number.fraction.size() <= places) return digits.append(places - number.fraction.size(), '0');
  if (!round_up) return digits;
  size_t at = digits.size();
  while (at > 0 && digits[at - 1] == '9') digits[--at] = '0';
  if (at == 0) return "1" + digits;
  ++digits[at - 1];
  return digits;
}

/// Rules for numbers with up to `places` digits after the point.
class FixedPointRules {
 public:
  FixedPointRules(GrammarBuilder& builder, size_t places)
      : builder_(builder),
        places_(places),
        digit_(digits('0', '9')),
        point_(builder.ordinary_literal(".")),
        end_(builder.sequence({})),
        fraction_(builder.optional(builder.sequence({point_, some_digits(1, places)}))) {}

  Rule between(const Decimal& low, const Decimal& high) {
    std::vector<Rule> options;
    if (!high.negative) options.push_back(magnitudes(std::max(low, Decimal()), high));
    if (low.negative) {
      const Decimal least = std::max(negated(high), parse_decimal(fmt::format("1e-{}", places_)));
      options.push_back(builder_.sequence({builder_.ordinary_literal("-"), magnitudes(least, negated(low))}));
    }
    return builder_.choice(options);
  }

  Rule scientific() {
    const Rule sign = builder_.optional(builder_.byte(ByteSet().set('+').set('-')));
    const Rule exponent = builder_.sequence({builder_.byte(ByteSet().set('e').set('E')), sign, some_digits(1, 2)});
    const Rule whole = builder_.choice({digit_, builder_.sequence({digits('1', '9'), some_digits(1, 18)})});
    return builder_.sequence(
        {builder_.optional(builder_.ordinary_literal("-")), whole, fraction_, builder_.optional(exponent)});
  }

 private:
  Rule digits(int first, int last) { return builder_.byte(byte_range(first, last)); }

  Rule some_digits(size_t min, size_t max) {
    return builder_.repeat(digit_, static_cast<uint32_t>(min), static_cast<uint32_t>(max));
  }

  Rule magnitudes(const Decimal& least, const Decimal& most) {
    const std::string low = fixed_digits(least, places_, true);
    const std::string high = fixed_digits(most, places_, false);
    if (low.size() == high.size() && low <= high) return of_one_length(low, high);
    if (low.size() >= high.size()) return builder_.choice({});
    const Rule longer = some_digits(low.size() - places_, high.size() - places_ - 2);
    return builder_.choice({of_one_length(low, std::string(low.size(), '9')),
                            builder_.sequence({digits('1', '9'), longer, fraction_}),
                            of_one_length("1" + std::string(high.size() - 1, '0'), high)});
  }

  /// Built from the last digit to the first. The digits before a position may equal those of the low bound, of the high
  /// bound, of both (up to where they differ) or of neither.
  Rule of_one_length(const std::string& low, const std::string& high) {
    const size_t whole = low.size() - places_;
    const size_t shared = std::mismatch(low.begin(), low.end(), high.begin()).first - low.begin();
    // From these positions on, a bound rules nothing out.
    const size_t low_end = low.find_last_not_of('0') + 1;
    const size_t high_end = high.find_last_not_of('9') + 1;

    const auto free_from = [&](size_t at) {
      if (at > whole) return some_digits(0, low.size() - at);
      return builder_.sequence({some_digits(whole - at, whole - at), fraction_});
    };
    const auto rest_from = [&](size_t at, const std::vector<Rule>& options, bool may_stop) {
      Rule rest = builder_.choice(options);
      if (at == whole) rest = builder_.sequence({point_, rest});
      return at >= whole && may_stop ? builder_.optional(rest) : rest;
    };
    const auto then = [&](int first, int last, Rule rest) { return builder_.sequence({digits(first, last), rest}); };

    Rule on_low = free_from(std::min(std::max(low_end, shared + 1), low.size()));
    for (size_t at = low_end; at-- > shared + 1;) {
      on_low = rest_from(at, {then(low[at], low[at], on_low), then(low[at] + 1, '9', free_from(at + 1))}, false);
    }
    Rule on_high = free_from(std::min(std::max(high_end, shared + 1), low.size()));
    for (size_t at = high_end; at-- > shared + 1;) {
      std::vector<Rule> options{then(high[at], high[at], on_high)};
      if (high[at] > '0') options.push_back(then('0', high[at] - 1, free_from(at + 1)));
      on_high = rest_from(at, options, true);
    }
    Rule on_both = end_;
    if (shared < low.size()) {
      on_both = rest_from(shared,
                          {then(low[shared], low[shared], on_low), then(high[shared], high[shared], on_high),
                           then(low[shared] + 1, high[shared] - 1, free_from(shared + 1))},
                          shared >= low_end);
    }
    for (size_t at = shared; at-- > 0;) on_both = rest_from(at, {then(low[at], low[at], on_both)}, at >= low_end);
    return on_both;
  }

  GrammarBuilder& builder_;
  size_t places_;
  Rule digit_, point_, end_, fraction_;
};

/// Where a range that starts at `low` ends, if it names no end.
Decimal default_high(const std::optional<Decimal>& low) {
  Decimal high = to_decimal(std::numeric_limits<int64_t>::max());
  if (low && !low->negative && low->whole.size() >= high.whole.size()) high.whole = low->whole + "0";
  return std::min(high, to_decimal(std::numeric_limits<double>::max()));
}

}  // namespace

std::strong_ordering Decimal::operator<=>(const Decimal& other) const {
  if (negative != other.negative) return other.negative <=> negative;
  const Decimal& a = negative ? other : *this;
  const Decimal& b = negative ? *this : other;
  if (a.whole.size() != b.whole.size()) return a.whole.size() <=> b.whole.size();
  return (a.whole != b.whole ? a.whole.compare(b.whole) : a.fraction.compare(b.fraction)) <=> 0;
}

Decimal to_decimal(const Json& number) {
  if (number.is_number_integer()) return parse_decimal(number.dump());
  const auto value = number.get<double>();
  return parse_decimal(std::abs(value) < kExactIntegers ? fmt::format("{}", value) : fmt::format("{:.0f}", value));
}

std::string to_text(const Decimal& number) {
  return fmt::format("{}{}{}{}", number.negative ? "-" : "", number.whole.empty() ? "0" : number.whole,
                     number.fraction.empty() ? "" : ".", number.fraction);
}

Decimal negated(Decimal number) {
  number.negative = !number.negative && number != Decimal();
  return number;
}

void NumberRange::raise_low(const Json& bound, bool exclusive) {
  narrow({inclusive_bound(bound, exclusive, 1), std::nullopt});
}

void NumberRange::lower_high(const Json& bound, bool exclusive) {
  narrow({std::nullopt, inclusive_bound(bound, exclusive, -1)});
}

void NumberRange::narrow(const NumberRange& other) {
  if (other.low && (!low || *other.low > *low)) low = other.low;
  if (other.high && (!high || *other.high < *high)) high = other.high;
}

NumberRange with_both_ends(const NumberRange& range) {
  const Decimal high = range.high ? *range.high : default_high(range.low);
  return {range.low ? *range.low : negated(default_high(negated(high))), high};
}

Rule add_json_number(GrammarBuilder& builder, const NumberRange& range, bool only_integers) {
  if (!only_integers && !range.low && !range.high) return FixedPointRules(builder, kFractionDigits).scientific();
  const NumberRange ends = with_both_ends(range);
  const Decimal& low = *ends.low;
  const Decimal& high = *ends.high;
  const Rule integers = FixedPointRules(builder, 0).between(low, high);
  if (only_integers) return integers;

  // A number with a point is read as a double, which beyond 2^53 could round it out of the range.
  const Decimal limit = to_decimal(kExactIntegers);
  const auto fractions = [&](size_t places) {
    return FixedPointRules(builder, places).between(std::max(low, negated(limit)), std::min(high, limit));
  };
  const Rule usual = fractions(kFractionDigits);
  return builder.choice({integers, builder.is_satisfiable(usual) ? usual : fractions(kFractionDigitsOfAnyDouble)});
}

}  // namespace lowbit

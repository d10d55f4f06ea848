#include "text/grammar/schema/multiples.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace lowbit {
namespace {

constexpr int kDigitsOfDouble = 15;
constexpr int kDigitsOfInteger = 19;
// Ten times a divisor's units must fit in 64 bits.
constexpr int kDigitsOfDivisor = 18;
constexpr int kMaxTrailingZeros = 6;
constexpr size_t kMaxMultipleStates = 10'000;

constexpr uint64_t ten_to_the(int exponent) {
  uint64_t power = 1;
  for (int i = 0; i < exponent; ++i) power *= 10;
  return power;
}

/// The digit that is worth 10^exponent.
int digit_of(const Decimal& number, int exponent) {
  const std::string& digits = exponent < 0 ? number.fraction : number.whole;
  const auto index = static_cast<size_t>(exponent < 0 ? -exponent - 1 : exponent);
  if (index >= digits.size()) return 0;
  return digits[exponent < 0 ? index : digits.size() - 1 - index] - '0';
}

int whole_digits_of(const Decimal& number) {
  return std::max(static_cast<int>(number.whole.size()), 1);
}

/// Guesses the number of digits before the point, and then keeps what the rest must be, modulo each divisor. That takes
/// few states for round divisors, since the first digits leave nothing to make up for.
class MultiplesCompiler {
 public:
  MultiplesCompiler(const Multiples& multiples, WorkLimit& work) : multiples_(multiples), work_(work) {
    if (multiples.divisor) divisors_.push_back(*multiples.divisor);
    divisors_.insert(divisors_.end(), multiples.non_divisors.begin(), multiples.non_divisors.end());
    const NumberRange ends = with_both_ends(multiples.range);
    const Decimal least_negative{.fraction = std::string(2 * kDigitsOfInteger, '0') + "1"};
    magnitudes_[0] = {std::max(*ends.low, Decimal()), ends.high};
    magnitudes_[1] = {std::max(negated(*ends.high), least_negative), negated(*ends.low)};
  }

  std::optional<StringAutomaton> compile() && {
    texts_.states.resize(2);
    positions_.resize(2);
    texts_.states[0].edges.push_back({{{'-', '-'}}, 1});
    const int places = multiples_.divisor ? multiples_.divisor->places : 0;
    const int most_digits = multiples_.only_integers ? kDigitsOfInteger : kDigitsOfDouble - places;
    bool is_cut_short = !multiples_.only_integers && !multiples_.divisor;
    for (const bool negative : {false, true}) {
      const auto& [low, high] = magnitudes_[negative ? 1 : 0];
      if (*low > *high) continue;
      is_cut_short = is_cut_short || whole_digits_of(*high) > most_digits;
      for (int digits = whole_digits_of(*low); digits <= std::min(whole_digits_of(*high), most_digits); ++digits) {
        const int fraction = multiples_.divisor ? places + kMaxTrailingZeros : kDigitsOfDouble - digits;
        const uint32_t first = index_of({.exponent = digits - 1,
                                         .last_exponent = multiples_.only_integers ? 0 : -fraction,
                                         .negative = negative,
                                         .on_low = digits == whole_digits_of(*low),
                                         .on_high = digits == whole_digits_of(*high),
                                         .refuses_zero = digits > 1,
                                         .debts = std::vector<uint64_t>(divisors_.size())});
        texts_.states[negative ? 1 : 0].skips.push_back(first);
      }
    }
    for (size_t index = 2; index < positions_.size(); ++index) {
      if (positions_.size() > kMaxMultipleStates) return std::nullopt;
      texts_.states.push_back(state_at(*positions_[index]));
    }
    if (is_cut_short && accepts_nothing(texts_)) return std::nullopt;
    return std::move(texts_);
  }

 private:
  static constexpr uint64_t kUnpayable = ~uint64_t{0};

  struct Position {
    int exponent;  // of the next digit
    int last_exponent;
    bool negative;
    bool on_low, on_high;  // whether the digits so far are those of this bound
    bool refuses_zero = false;
    bool has_point = false;
    /// By divisor: what the remaining digits must be worth, in its units and modulo it, for it to divide the number.
    std::vector<uint64_t> debts;

    auto key() const {
      return std::tie(exponent, last_exponent, negative, on_low, on_high, refuses_zero, has_point, debts);
    }
    bool operator<(const Position& other) const { return key() < other.key(); }
  };

  uint32_t index_of(Position position) {
    work_.spend(4 + divisors_.size());
    if (!position.on_low && !position.on_high) position.negative = false;
    const auto [entry, is_new] = indices_.try_emplace(std::move(position), static_cast<uint32_t>(positions_.size()));
    if (is_new) positions_.push_back(&entry->first);
    return entry->second;
  }

  static uint64_t debt_after(uint64_t debt, Divisor divisor, int digit, int exponent) {
    const int power = exponent + divisor.places;
    if (debt == kUnpayable || power < 0) return digit == 0 ? debt : kUnpayable;
    auto worth = static_cast<uint64_t>(digit) % divisor.units;
    for (int i = 0; i < power; ++i) worth = worth * 10 % divisor.units;
    debt = (debt + divisor.units - worth) % divisor.units;
    return power < kDigitsOfDivisor && debt >= ten_to_the(power) ? kUnpayable : debt;
  }

  bool may_end(const Position& at) const {
    if (at.exponent >= 0 || (at.exponent == -1 && at.has_point)) return false;
    const Decimal& low = *magnitudes_[at.negative ? 1 : 0].low;
    if (at.on_low && static_cast<int>(low.fraction.size()) >= -at.exponent) return false;
    for (size_t i = 0; i < divisors_.size(); ++i) {
      if ((at.debts[i] == 0) != (i == 0 && multiples_.divisor)) return false;
    }
    return true;
  }

  StringAutomaton::State state_at(const Position& at) {
    StringAutomaton::State state{.accepts = may_end(at)};
    if (at.exponent < at.last_exponent) return state;
    Position next = at;
    if (at.exponent == -1 && !at.has_point) {
      next.has_point = true;
      state.edges.push_back({{{'.', '.'}}, index_of(next)});
      return state;
    }
    const auto& [low, high] = magnitudes_[at.negative ? 1 : 0];
    const int least = at.on_low ? digit_of(*low, at.exponent) : 0;
    const int most = at.on_high ? digit_of(*high, at.exponent) : 9;
    next.exponent = at.exponent - 1;
    next.refuses_zero = false;
    std::map<uint32_t, CharacterSet> digits;
    for (int digit = std::max(least, at.refuses_zero ? 1 : 0); digit <= most; ++digit) {
      next.on_low = at.on_low && digit == least;
      next.on_high = at.on_high && digit == most;
      work_.spend(divisors_.size());
      for (size_t i = 0; i < divisors_.size(); ++i)
        next.debts[i] = debt_after(at.debts[i], divisors_[i], digit, at.exponent);
      if (multiples_.divisor && next.debts[0] == kUnpayable) continue;
      const auto code = static_cast<char32_t>('0' + digit);
      digits[index_of(next)].push_back({code, code});
    }
    for (auto& [target, codes] : digits) state.edges.push_back({character_set(std::move(codes)), target});
    return state;
  }

  const Multiples& multiples_;
  WorkLimit& work_;
  std::vector<Divisor> divisors_;  // the one that must divide comes first
  NumberRange magnitudes_[2];      // of the numbers without a minus, and with one
  StringAutomaton texts_;          // state 1 follows a minus
  std::map<Position, uint32_t> indices_;
  std::vector<const Position*> positions_;
};

}  // namespace

std::optional<Divisor> to_divisor(const Decimal& number) {
  const std::string digits = number.whole + number.fraction;
  if (digits.size() > kDigitsOfDivisor || number.fraction.size() >= kDigitsOfDouble) return std::nullopt;
  return Divisor{std::stoull(digits), static_cast<int>(number.fraction.size())};
}

// As fractions in lowest terms: the least common multiple of the numerators over the greatest common divisor of the
// denominators.
std::optional<Divisor> least_common_multiple(Divisor a, Divisor b) {
  constexpr uint64_t kMaxUnits = ten_to_the(kDigitsOfDivisor);
  const uint64_t shared_a = std::gcd(a.units, ten_to_the(a.places));
  const uint64_t shared_b = std::gcd(b.units, ten_to_the(b.places));
  const uint64_t denominator = std::gcd(ten_to_the(a.places) / shared_a, ten_to_the(b.places) / shared_b);
  Divisor common{.units = a.units / shared_a};
  while (ten_to_the(common.places) % denominator != 0) ++common.places;
  const uint64_t numerator_b = b.units / shared_b;
  for (const uint64_t factor :
       {numerator_b / std::gcd(common.units, numerator_b), ten_to_the(common.places) / denominator}) {
    if (factor > kMaxUnits / common.units) return std::nullopt;
    common.units *= factor;
  }
  return common;
}

bool is_multiple(const Decimal& number, Divisor divisor) {
  if (static_cast<int>(number.fraction.size()) > divisor.places) return false;
  uint64_t remainder = 0;
  for (int exponent = whole_digits_of(number) - 1; exponent >= -divisor.places; --exponent) {
    remainder = (remainder * 10 + digit_of(number, exponent)) % divisor.units;
  }
  return remainder == 0;
}

std::optional<StringAutomaton> texts_of(const Multiples& multiples, WorkLimit& work) {
  for (const Divisor other : multiples.non_divisors) {
    const Divisor divisor = multiples.divisor.value_or(Divisor());
    const bool rules_out_all =
        (multiples.divisor || multiples.only_integers) && least_common_multiple(divisor, other) == divisor;
    if (rules_out_all) return StringAutomaton{.states = std::vector<StringAutomaton::State>(1)};
  }
  return MultiplesCompiler(multiples, work).compile();
}

}  // namespace lowbit

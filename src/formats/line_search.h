#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "formats/bounded.h"
#include "layout/group.h"

namespace lowbit::formats {

/// The values (levels) that an encoding's codes stand for, and rounding to the nearest. A position is an unrounded
/// level in fixed point, with 6 fraction bits.
template <const Encoding& E>
struct Levels {
  static constexpr int kFractionBits = 6;
  static constexpr bool kByTable = kIsTable<E.table>;
  static constexpr int kCount = 1 << (E.codes.low_bits + E.codes.high_bits);
  static constexpr int kLowest = kByTable ? E.table[0] : -E.codes.zero;
  static constexpr int kHighest = kByTable ? E.table[kCount - 1] : kCount - 1 - E.codes.zero;

  /// The cell of a position: its nearest level, or for a table, the number of half levels above the lowest. The
  /// midpoints between a table's values then fall on cell edges.
  static int16_t cell_at(int16_t position) {
    if constexpr (kByTable) {
      return clamp(static_cast<int16_t>((position >> (kFractionBits - 1)) - 2 * kLowest), 0, 2 * (kHighest - kLowest));
    } else {
      const auto raised = static_cast<int16_t>(position + (1 << (kFractionBits - 1)));
      return clamp(static_cast<int16_t>(raised >> kFractionBits), kLowest, kHighest);
    }
  }

  static int16_t level_in(int16_t cell) { return kByTable ? kTableCells.levels[cell] : cell; }
  static uint8_t code_in(int16_t cell) { return kByTable ? kTableCells.codes[cell] : cell + E.codes.zero; }

 private:
  static int16_t clamp(int16_t value, int16_t low, int16_t high) { return std::min(std::max(value, low), high); }

  static constexpr auto kTableCells = [] {
    struct {
      std::array<int16_t, 512> levels;
      std::array<uint8_t, 512> codes;
    } cells{};
    for (int cell = 0, code = 0; kByTable && cell < 512; ++cell) {
      if (code + 1 < kCount && cell + 2 * kLowest >= E.table[code] + E.table[code + 1]) ++code;
      cells.levels[cell] = E.table[code];  // NOLINT(bugprone-signed-char-misuse): a number, not a character.
      cells.codes[cell] = code;
    }
    return cells;
  }();
};

/// Finds the scale and offset (a ScaleOffset) of least squared error for the weights that share a scale, like ggml's
/// `make_qkx2_quants`. It holds the weights as int16 samples: integer sums are the same in any order, so they vectorize
/// and still give one result on every CPU. The pragmas keep gcc from unrolling a short loop before it has tried to
/// vectorize it.
template <const Encoding& E>
class LineSearch {
 public:
  static constexpr size_t kValues = E.sub_group != 0 ? E.sub_group : E.group;

  void load(const float* values) {
    // The limit is beyond the range of any encoding, yet far from overflowing a float.
    const Bounded<kValues> bounded(values, 0x1p32F);
    unit_ = bounded.magnitude() / kLargestSample;
    const float inverse = inverse_or_zero(unit_);
    const float* x = bounded.data();
#pragma GCC unroll 1
    for (size_t i = 0; i < kValues; ++i) samples_[i] = static_cast<int16_t>(static_cast<int32_t>(x[i] * inverse));

    int32_t sum = 0;
    int16_t min = INT16_MAX;
    int16_t max = INT16_MIN;
#pragma GCC unroll 1
    for (const int16_t sample : samples_) {
      sum += sample;
      min = std::min(min, sample);
      max = std::max(max, sample);
    }
    min_ = unit_ * static_cast<float>(min);
    max_ = unit_ * static_cast<float>(max);
    sum_ = static_cast<float>(sum);
  }

  /// Quantizes with each of a few initial lines, refits each by least squares, and returns the best.
  ScaleOffset best_line() const {
    std::array<Sums, kSeeds> sums;
    for (size_t i = 0; i < kSeeds; ++i) sums[i] = round_along(seed(i));
    Fit best;
    for (const Sums& each : sums) best = better(best, refit(each));
    if constexpr (E.has_offset) best = better(best, refit(round_along(best.line)));
    return best.line;
  }

  /// The squared error of quantizing with `line`, minus a term that is the same for every line.
  double cost(ScaleOffset line) const {
    const Sums sums = round_along(line);
    const double scale = line.scale;
    const double offset = line.offset;
    const double squares = scale * (scale * sums.squares + 2 * offset * sums.levels) + offset * offset * kValues;
    return squares - 2 * unit_ * (scale * sums.products + offset * sum_);
  }

  void write_codes(ScaleOffset line, uint8_t* __restrict codes) const {
    const Row cells = cells_along(line);
    for (size_t i = 0; i < kValues; ++i) codes[i] = Level::code_in(cells[i]);
  }

 private:
  using Level = Levels<E>;
  using Row = std::array<int16_t, kValues>;

  static constexpr float kLargestSample = 32767;
  static constexpr size_t kSeeds = Level::kByTable ? 4 : (E.has_offset && kValues > 16 ? 10 : 6);

  /// Maps samples to positions in 16-bit fixed point.
  struct Ruler {
    int16_t gain;
    int16_t bias;

    int16_t position(int16_t sample) const {
      return static_cast<int16_t>(static_cast<int16_t>((sample * gain) >> 16) + bias);
    }
  };

  /// Sums over all weights of level, level^2 and level * sample.
  struct Sums {
    int32_t levels = 0;
    int32_t squares = 0;
    int32_t products = 0;
  };

  struct Fit {
    ScaleOffset line;
    float explained = 0;  ///< The part of the samples' sum of squares that is not error.
  };

  static Fit better(const Fit& a, const Fit& b) { return b.explained > a.explained ? b : a; }

  /// The limits keep positions within int16. They allow 250 levels either way, which only a useless line exceeds.
  Ruler ruler_for(ScaleOffset line) const {
    const float per_weight = inverse_or_zero(line.scale) * (1 << Level::kFractionBits);
    return {
        static_cast<int16_t>(std::min(std::max(unit_ * per_weight * 0x1p16F, -32000.0F), 32000.0F)),
        static_cast<int16_t>(E.has_offset ? std::min(std::max(-line.offset * per_weight, -16000.0F), 16000.0F) : 0)};
  }

  Row cells_along(ScaleOffset line) const {
    const Ruler ruler = ruler_for(line);
    Row cells;
#pragma GCC unroll 1
    for (size_t i = 0; i < kValues; ++i) cells[i] = Level::cell_at(ruler.position(samples_[i]));
    return cells;
  }

  Sums round_along(ScaleOffset line) const {
    const Row cells = cells_along(line);
    Row levels;
    for (size_t i = 0; i < kValues; ++i) levels[i] = Level::level_in(cells[i]);
    Sums sums;
#pragma GCC unroll 1
    for (size_t i = 0; i < kValues; ++i) {
      const int16_t level = levels[i];
      if constexpr (E.has_offset) sums.levels += level;
      sums.squares += level * level;
      sums.products += level * samples_[i];
    }
    return sums;
  }

  /// Initial line `index`. Each maps the weights' range to about that of the levels; some clip, some leave a margin.
  ScaleOffset seed(size_t index) const {
    const float along = static_cast<float>(index) / (kSeeds - 1);
    if constexpr (E.has_offset) {
      // Offsets are never positive, and the least width keeps the line within a Ruler's limits.
      const float low = std::min(min_, 0.0F);
      const float high = std::max(max_, 0.75F * low);
      const float scale = (high - low) / (Level::kHighest + 1.0F - 1.6F * along);
      // Alternate lines sit a little above and below the centre of the range.
      const float nudge = index % 2 == 0 ? 0.15F : -0.15F;
      return {scale, (low + high - scale * Level::kHighest) / 2 + nudge * scale};
    } else {
      const float extreme = std::copysign(unit_ * kLargestSample, min_ + max_);
      if constexpr (Level::kByTable) {
        // A table is asymmetric, so mapping the extreme weight to either end gives a different grid.
        const float end = index % 2 == 0 ? Level::kLowest : Level::kHighest;
        return {extreme / (end * (1.08F - 0.15F * along))};
      }
      return {extreme / (Level::kLowest - 0.7F + (1.2F - 0.1F * Level::kLowest) * along)};
    }
  }

  /// The least-squares line for levels already chosen.
  Fit refit(const Sums& sums) const {
    const auto products = static_cast<float>(sums.products);
    if constexpr (E.has_offset) {
      const auto levels = static_cast<float>(sums.levels);
      const float spread = kValues * static_cast<float>(sums.squares) - levels * levels;
      const float scale = std::max(0.0F, (kValues * products - levels * sum_) / std::max(spread, 1.0F));
      const float offset = (sum_ - scale * levels) / kValues;
      if (offset <= 0) return {{scale * unit_, offset * unit_}, scale * products + offset * sum_};
    }
    const float scale = products / static_cast<float>(std::max(sums.squares, 1));
    return {{scale * unit_}, scale * products};
  }

  Row samples_;
  float unit_ = 0;  ///< The weight that a sample of 1 stands for.
  float sum_ = 0;   ///< The sum of the samples.
  float min_ = 0;
  float max_ = 0;
};

}  // namespace lowbit::formats

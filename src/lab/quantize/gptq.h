#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "formats/rounding.h"
#include "lab/quantize/dense.h"

namespace lowbit {

/// Rounds weights for the least error in their products with the calibration's inputs X, rather than in themselves.
class Gptq {
 public:
  /// Damping may multiply the Hessian's diagonal by up to this, which must leave it finite.
  static constexpr float kHeadroom = 0x1p16F;

  /// `hessian` is XᵀX over so many tokens.
  Gptq(const Matrix& hessian, size_t tokens, const Processor& processor);

  /// Moves the weights so that their outputs gain some of D. `correlation` is XᵀD.
  void absorb(const Matrix& correlation, const Matrix& weights) const;

  /// Fills `rows` with the encoded rows, end to end. The format has codes: it is neither a float nor trits.
  void quantize(const Matrix& weights, const Rounding& rounding, std::span<std::byte> rows) const;

 private:
  void arrange(const Matrix& hessian, float damping);

  Processor processor_;
  /// The inputs by rising energy, which is the order of the factors. Rounding starts from the last.
  std::vector<size_t> order_;
  Floats factors_;
  /// What an error in each input's weight costs, once the weights that are rounded after it have made up for it.
  std::vector<float> importance_;
};

}  // namespace lowbit

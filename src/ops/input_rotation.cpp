#include "ops/input_rotation.h"

#include "base/hadamard.h"

namespace lowbit {

void InputRotation::apply(const float* x, float* y) const {
  const size_t size = signs.size() / source_heads.size();
  for (size_t head = 0; head < source_heads.size(); ++head) {
    const float* source = x + source_heads[head] * size;
    for (size_t i = 0; i < size; ++i) y[head * size + i] = source[i] * signs[head * size + i];
  }
  hadamard_rotate({y, signs.size()}, block);
}

void InputRotation::restore_row(float* x) const {
  hadamard_rotate({x, signs.size()}, block);
  for (size_t i = 0; i < signs.size(); ++i) x[i] *= signs[i];
}

}  // namespace lowbit

#include "layout/group.h"

#include "base/float16.h"

namespace lowbit {

void decode_group(const Encoding& encoding, const Group& group, float* values) {
  const bool nested = encoding.sub_group != 0;
  const int span = nested ? encoding.sub_group : encoding.group;
  const int spans = encoding.group / span;
  const auto sub_factor = [&](int index) {
    return nested ? static_cast<float>(group.sub_codes[index] - encoding.sub_codes.zero) : 1.0F;
  };

  for (int s = 0; s < spans; ++s) {
    const uint8_t* codes = group.codes + s * span;
    float* out = values + s * span;
    const float scale = f16_to_f32(group.scale) * sub_factor(s);
    if (encoding.table != nullptr) {
      for (int i = 0; i < span; ++i) out[i] = scale * static_cast<float>(encoding.table[codes[i]]);
    } else {
      for (int i = 0; i < span; ++i) out[i] = scale * static_cast<float>(codes[i] - encoding.codes.zero);
    }
    if (encoding.has_offset) {
      const float offset = f16_to_f32(group.offset) * sub_factor(spans + s);
      for (int i = 0; i < span; ++i) out[i] += offset;
    }
  }
}

}  // namespace lowbit

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "formats/format.h"

namespace lowbit {

/// One of llama-quantize's mixes of K-quants, such as Q4_K_M: a format for most matrices, and finer ones for a few.
struct Preset {
  /// Which layers a rule is for.
  enum class Layers { all, first_two, first_four, first_sixteenth, first_eighth, ends_and_every_third };

  struct Rule {
    std::string_view matrix{};  ///< The start of its name in GGUF, after the layer's number.
    Layers layers = Layers::all;
    const Format* format = nullptr;
  };

  /// For a tensor with this name in GGUF, in a model of so many layers.
  const Format& format_for(std::string_view tensor, size_t layer_count) const;

  std::string_view name;
  uint32_t gguf_file_type;
  const Format* usual;
  Rule rules[6]{};  ///< The first that fits holds.
};

std::span<const Preset> all_presets();
/// Takes a name in any case. Null for one that is no preset's.
const Preset* find_preset(std::string_view name);

}  // namespace lowbit

#include "model/load/presets.h"

#include <algorithm>
#include <charconv>

#include "base/names.h"
#include "formats/catalog.h"

namespace lowbit {
namespace {

using enum Preset::Layers;
using formats::kQ3_K, formats::kQ4_K, formats::kQ5_K, formats::kQ6_K;

// clang-format off
constexpr Preset kPresets[] = {
    {"q3_k_s", 11, &kQ3_K},
    {"q3_k_m", 12, &kQ3_K, {{"attn_v", first_two, &kQ5_K}, {"attn_v", all, &kQ4_K},
                            {"ffn_down", first_sixteenth, &kQ5_K}, {"ffn_down", all, &kQ4_K},
                            {"attn_output", all, &kQ4_K}, {"attn_qkv", all, &kQ4_K}}},
    {"q3_k_l", 13, &kQ3_K, {{"attn_v", all, &kQ5_K}, {"ffn_down", all, &kQ5_K}, {"attn_output", all, &kQ5_K},
                            {"attn_qkv", all, &kQ4_K}}},
    {"q4_k_s", 14, &kQ4_K, {{"attn_v", first_four, &kQ5_K}, {"ffn_down", first_eighth, &kQ5_K}}},
    {"q4_k_m", 15, &kQ4_K, {{"attn_v", ends_and_every_third, &kQ6_K}, {"ffn_down", ends_and_every_third, &kQ6_K},
                            {"attn_qkv", all, &kQ5_K}}},
    {"q5_k_s", 16, &kQ5_K},
    {"q5_k_m", 17, &kQ5_K, {{"attn_v", ends_and_every_third, &kQ6_K}, {"ffn_down", ends_and_every_third, &kQ6_K},
                            {"attn_qkv", all, &kQ6_K}}},
};
// clang-format on

bool is_among(Preset::Layers layers, size_t layer, size_t count) {
  switch (layers) {
    case first_two:
      return layer < 2;
    case first_four:
      return layer < 4;
    case first_sixteenth:
      return layer < count / 16;
    case first_eighth:
      return layer < count / 8;
    case ends_and_every_third:
      return layer < count / 8 || layer >= 7 * count / 8 || (layer - count / 8) % 3 == 2;
    case all:
      break;
  }
  return true;
}

}  // namespace

const Format& Preset::format_for(std::string_view tensor, size_t layer_count) const {
  constexpr std::string_view kPrefix = "blk.";
  if (!tensor.starts_with(kPrefix)) return *usual;
  size_t layer = 0;
  const char* dot = std::from_chars(tensor.data() + kPrefix.size(), tensor.data() + tensor.size(), layer).ptr;
  const std::string_view matrix = tensor.substr(dot + 1 - tensor.data());
  for (const Rule& rule : rules) {
    if (rule.format != nullptr && matrix.starts_with(rule.matrix) && is_among(rule.layers, layer, layer_count))
      return *rule.format;
  }
  return *usual;
}

std::span<const Preset> all_presets() {
  return kPresets;
}

const Preset* find_preset(std::string_view name) {
  const auto* found = std::ranges::find(kPresets, lower_case(name), &Preset::name);
  return found != std::end(kPresets) ? found : nullptr;
}

}  // namespace lowbit

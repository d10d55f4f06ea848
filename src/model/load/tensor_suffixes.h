#pragma once

#include <string>
#include <string_view>

/// Suffixes that replace "weight" in a matrix's name, for the tensors that a checkpoint may hold beside it.
namespace lowbit {

/// The factors of a low-rank branch: V is [rank, inputs] and U is [outputs, rank].
inline constexpr std::string_view kLowRankVSuffix = "lowrank_v";
inline constexpr std::string_view kLowRankUSuffix = "lowrank_u";

/// [inputs]: see PackedMatrix::channel_scales.
inline constexpr std::string_view kChannelScalesSuffix = "channel_scales";

/// Calibrated scalars, which only nvfp4-calibrated uses. The first is NVFP4's scale for the matrix's input. The others,
/// on the K and V projections, are the largest magnitude in the KV cache divided by kCacheScaleTop.
inline constexpr std::string_view kInputScaleSuffix = "input_scale";
inline constexpr std::string_view kKeyScaleSuffix = "k_scale";
inline constexpr std::string_view kValueScaleSuffix = "v_scale";
/// E4M3's largest value, since llama.cpp reads the same tensors as the scales of a cache in that format.
inline constexpr float kCacheScaleTop = 448;

inline constexpr std::string_view kTensorSuffixes[] = {
    "weight",          "weight_scale",      "scale",           "bias",
    kLowRankVSuffix,   kLowRankUSuffix,     kInputScaleSuffix, kKeyScaleSuffix,
    kValueScaleSuffix, kChannelScalesSuffix};

/// transformers 5 saves stacked experts under a name without "weight", such as "experts.down_proj".
inline bool lacks_suffix(std::string_view name) {
  return name.ends_with("_proj");
}

/// "a.b.weight" becomes "a.b.SUFFIX".
inline std::string with_suffix(std::string_view name, std::string_view suffix) {
  if (lacks_suffix(name)) return suffix == "weight" ? std::string(name) : std::string(name).append(".").append(suffix);
  return std::string(name.substr(0, name.rfind('.'))).append(".").append(suffix);
}

}  // namespace lowbit

#include "model/load/rope_scaling.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/exact_math.h"
#include "base/names.h"
#include "io/printable.h"
#include "model/family.h"

namespace lowbit {
namespace {

/// GGUF marks a pair that does not turn by a divisor of this size.
constexpr float kUnturnedDivisor = 1e30F;

/// The unscaled RoPE and its settings, which are the input to every kind of scaling.
struct Unscaled {
  const Config& settings;
  float base;
  Rope rope;

  size_t original_context() const {
    return settings.size("original_max_position_embeddings", settings.count("max_position_embeddings"));
  }

  /// The scaling factor: by default, the context length divided by the original one.
  float stretch() const {
    const auto context = static_cast<float>(settings.size("max_position_embeddings"));
    return settings.positive("factor", context / static_cast<float>(original_context()));
  }

  Rope divided_by(std::string_view key) const {
    const auto divisors = settings.numbers(key, rope.pairs());
    if (!divisors || *std::ranges::min_element(*divisors) <= 0) settings.reject(key, "numbers above zero");
    return divided_by(*divisors);
  }

  Rope divided_by(const std::vector<float>& divisors) const {
    Rope divided = rope;
    for (size_t i = 0; i < rope.pairs(); ++i) {
      divided.frequencies[i] = divisors[i] >= kUnturnedDivisor ? 0 : rope.frequencies[i] / divisors[i];
    }
    return divided;
  }
};

RopeSpec plain(const Unscaled& from) {
  return {from.rope};
}

RopeSpec dynamic(const Unscaled& from) {
  return {.rope = from.rope, .longest_context = from.settings.size("max_position_embeddings")};
}

RopeSpec linear(const Unscaled& from) {
  Rope rope = from.rope;
  for (float& frequency : rope.frequencies) frequency /= from.settings.positive("factor");
  return {rope};
}

/// Low frequencies are divided by the whole factor, high ones are kept, and those between are interpolated.
std::vector<float> llama3_divisors(const Unscaled& from) {
  const float factor = from.settings.positive("factor");
  const float few_turns = from.settings.positive("low_freq_factor", 1);
  const float many_turns = from.settings.positive("high_freq_factor", 4);
  std::vector<float> divisors(from.rope.pairs(), 1);
  for (size_t i = 0; i < divisors.size(); ++i) {
    const float wavelength = 2 * std::numbers::pi_v<float> / from.rope.frequencies[i];
    const float turns = static_cast<float>(from.original_context()) / wavelength;
    if (turns <= few_turns) {
      divisors[i] = factor;
    } else if (turns < many_turns) {
      const float kept = (turns - few_turns) / (many_turns - few_turns);
      divisors[i] = 1 / ((1 - kept) / factor + kept);
    }
  }
  return divisors;
}

RopeSpec llama3(const Unscaled& from) {
  return {from.divided_by(llama3_divisors(from))};
}

/// Gemma 4's: the pairs and frequencies are those of the whole head, but only the first pairs turn.
std::vector<float> proportional_divisors(const Unscaled& from) {
  const float share = std::min(from.settings.positive("partial_rotary_factor", 1), 1.0F);
  std::vector<float> divisors(static_cast<size_t>(share * static_cast<double>(from.rope.pairs()) + 1e-4),
                              from.settings.positive("factor", 1));
  divisors.resize(from.rope.pairs(), kUnturnedDivisor);
  return divisors;
}

RopeSpec proportional(const Unscaled& from) {
  return {from.divided_by(proportional_divisors(from))};
}

/// YaRN: like Llama 3's scaling, but the ramp is linear in the pair's index, and an attention factor scales RoPE.
RopeSpec yarn(const Unscaled& from) {
  const Config& settings = from.settings;
  const float factor = from.stretch();
  const auto pairs = static_cast<double>(from.rope.pairs());
  const auto pair_that_turns = [&](double turns) {
    const double wavelength = static_cast<double>(from.original_context()) / turns;
    return pairs * exact::log(wavelength / (2 * std::numbers::pi)) / exact::log(from.base);
  };
  double low = pair_that_turns(settings.positive("beta_fast", 32));
  double high = pair_that_turns(settings.positive("beta_slow", 1));
  if (settings.flag("truncate").value_or(true)) {
    low = std::floor(low);
    high = std::ceil(high);
  }
  low = std::max(low, 0.0);
  high = std::min(high, 2 * pairs - 1);
  if (low == high) high += 0.001;

  Rope rope = from.rope;
  for (size_t i = 0; i < rope.pairs(); ++i) {
    const auto slowed = static_cast<float>(std::clamp((static_cast<double>(i) - low) / (high - low), 0.0, 1.0));
    rope.frequencies[i] = rope.frequencies[i] / factor * slowed + rope.frequencies[i] * (1 - slowed);
  }

  const auto sharpening = [&](double strength) { return factor <= 1 ? 1 : 0.1 * strength * exact::log(factor) + 1; };
  const float above = settings.number("mscale").value_or(settings.from_gguf() ? 1 : 0);
  const float below = settings.number("mscale_all_dim").value_or(0);
  const double magnitude = above != 0 && below != 0 ? sharpening(above) / sharpening(below) : sharpening(1);
  rope.magnitude = settings.positive("attention_factor", static_cast<float>(magnitude));
  return {rope};
}

RopeSpec long_rope(const Unscaled& from) {
  RopeSpec spec{from.divided_by("short_factor"), from.divided_by("long_factor"), from.original_context()};
  const double stretch = std::max(from.stretch(), 1.0F);
  const double magnitude =
      std::sqrt(1 + exact::log(stretch) / exact::log(static_cast<double>(from.original_context())));
  spec.rope.magnitude = from.settings.positive("attention_factor", static_cast<float>(magnitude));
  spec.long_rope->magnitude = spec.rope.magnitude;
  return spec;
}

struct Scaling {
  std::string_view name;
  RopeSpec (*apply)(const Unscaled&);
};

constexpr Scaling kScalings[] = {{"default", plain},      {"none", plain},    {"dynamic", dynamic},
                                 {"linear", linear},      {"llama3", llama3}, {"yarn", yarn},
                                 {"longrope", long_rope}, {"su", long_rope},  {"proportional", proportional}};

/// "type" is the old name of "rope_type".
Config with_rope_type(const Config& section) {
  return section.over(section.only("type", "rope_type"));
}

/// The RoPE settings of one layer type, falling back to the model's own.
Config rope_settings(const Config& config, std::string_view layer_type) {
  const Config parameters = config.section("rope_parameters");
  const Config own = with_rope_type(parameters.has(layer_type) ? parameters.section(layer_type) : parameters);
  // The old rope_scaling key applies only to full-attention layers.
  if (layer_type == "sliding_attention") return own.over(config);
  Config settings = with_rope_type(config.section("rope_scaling")).over(own).over(config);
  if (config.from_gguf() || parameters.has(layer_type)) return settings;
  // Phi-3 has this key at the top level, and transformers prefers it to the one among the RoPE settings.
  constexpr std::string_view kOriginalContext = "original_max_position_embeddings";
  return config.only(kOriginalContext, kOriginalContext).over(settings);
}

std::string scaling_kind(const Config& settings) {
  const auto kind = settings.text("rope_type");
  if (!kind && settings.number("factor").value_or(0) != 0) settings.reject("rope_type", "a string");
  // The first releases of Phi-3 called LongRoPE "yarn".
  if (kind == "yarn" && settings.has("long_factor")) return "longrope";
  return kind.value_or("default");
}

size_t rotary_dimensions(const Config& settings, size_t head_size) {
  const float share = find_family(settings).has_partial_rope ? settings.positive("partial_rotary_factor", 1) : 1;
  // The 1e-4 makes up for the rounding of a fraction such as 0.4 to f32.
  const auto shared = static_cast<size_t>(std::min(share, 2.0F) * static_cast<double>(head_size) + 1e-4);
  const size_t dimensions = settings.from_gguf() ? settings.count("rotary_dim").value_or(shared) : shared;
  if (dimensions == 0 || dimensions % 2 != 0 || dimensions > head_size) {
    fail("{} has RoPE turn {} of a head's {} dimensions, which cannot be paired; download or convert the model again",
         settings.origin(), dimensions, head_size);
  }
  return dimensions;
}

Unscaled read_unscaled(const Config& config, const Config& settings, size_t head_size, std::string_view layer_type) {
  const bool local_base =
      layer_type == "sliding_attention" && !config.section("rope_parameters").section(layer_type).has("rope_theta");
  Unscaled unscaled{settings, settings.positive(local_base ? "rope_local_base_freq" : "rope_theta", 10000), {}};
  if (unscaled.base <= 1) settings.reject("rope_theta", "a number above one");

  const size_t dimensions = rotary_dimensions(settings, head_size);
  for (size_t i = 0; i < dimensions; i += 2) {
    const float exponent = static_cast<float>(i) / static_cast<float>(dimensions);
    unscaled.rope.frequencies.push_back(1 / static_cast<float>(exact::exp(exponent * exact::log(unscaled.base))));
  }
  if (settings.from_gguf() && settings.has("rope_freqs")) unscaled.rope = unscaled.divided_by("rope_freqs");
  return unscaled;
}

/// At 64 radians a position, the angles of the longest context are still within the range of exact::sincos.
bool is_computable(const Rope& rope) {
  return std::isfinite(rope.magnitude) &&
         std::ranges::all_of(rope.frequencies, [](float frequency) { return frequency <= 64; });
}

}  // namespace

StatedRope stated_rope(const Config& config, size_t head_size, std::string_view layer_type) {
  const Config settings = rope_settings(config, layer_type);
  const Unscaled unscaled = read_unscaled(config, settings, head_size, layer_type);
  const std::string kind = scaling_kind(settings);
  if (kind == "proportional") return {settings, kind, unscaled.base, proportional_divisors(unscaled)};
  return {settings, kind, unscaled.base, kind == "llama3" ? llama3_divisors(unscaled) : std::vector<float>()};
}

RopeSpec read_rope(const Config& config, size_t head_size, std::string_view layer_type) {
  const Config settings = rope_settings(config, layer_type);
  const Unscaled unscaled = read_unscaled(config, settings, head_size, layer_type);
  const std::string kind = scaling_kind(settings);
  const auto* scaling = std::ranges::find(kScalings, kind, &Scaling::name);
  if (scaling == std::end(kScalings)) {
    fail("{} asks for the unknown RoPE scaling '{}'; use a model with one of these: {}", config.origin(),
         printable(kind), list_names(kScalings, &Scaling::name));
  }
  RopeSpec spec = scaling->apply(unscaled);
  if (config.from_gguf() && !spec.long_rope) spec.rope.magnitude *= config.positive("rope_magnitude", 1);
  if (!is_computable(spec.rope) || (spec.long_rope && !is_computable(*spec.long_rope))) {
    fail("{} has RoPE scaling factors far out of range; download or convert the model again", config.origin());
  }
  return spec;
}

}  // namespace lowbit

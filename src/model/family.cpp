#include "model/family.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/names.h"
#include "io/printable.h"

namespace lowbit {

namespace arch {
// NOLINTBEGIN(readability-redundant-declaration): only a unity build has seen the definitions.
extern const Family kBert, kEmbeddingGemma, kNomicBert, kRoberta, kBitNet, kEarlyBitNet, kGemma3, kGemma4, kGptOss,
    kGranite, kGraniteHybrid, kGraniteMoe, kLfm2, kLfm2Moe, kLfm3, kLlama, kMinistral3, kMistral, kPangu, kPhi3, kQwen2,
    kQwen3, kQwen35, kQwen35Moe, kQwen3Moe, kSmolLm3;
// NOLINTEND(readability-redundant-declaration)
}  // namespace arch

namespace {

/// The first that fits is taken.
constexpr const Family* kFamilies[] = {
    &arch::kEmbeddingGemma, &arch::kGemma3,    &arch::kGemma4,  &arch::kGptOss, &arch::kGranite,     &arch::kGraniteMoe,
    &arch::kGraniteHybrid,  &arch::kLfm2,      &arch::kLfm2Moe, &arch::kLfm3,   &arch::kLlama,       &arch::kMinistral3,
    &arch::kMistral,        &arch::kPangu,     &arch::kPhi3,    &arch::kQwen2,  &arch::kQwen3,       &arch::kQwen3Moe,
    &arch::kQwen35,         &arch::kQwen35Moe, &arch::kSmolLm3, &arch::kBitNet, &arch::kEarlyBitNet, &arch::kBert,
    &arch::kRoberta,        &arch::kNomicBert};

bool lists(const std::array<std::string_view, 2>& names, std::string_view name) {
  return !name.empty() &&
         std::ranges::any_of(names, [&](std::string_view known) { return lower_case(known) == lower_case(name); });
}

/// "llama" for LlamaForCausalLM and for its base, LlamaModel. Nothing for another class, such as a classifier.
std::optional<std::string> class_stem(std::string_view name) {
  const std::string lowered = lower_case(name);
  for (const std::string_view ending : {"forcausallm", "forconditionalgeneration", "textmodel", "model"}) {
    if (lowered.ends_with(ending)) return lowered.substr(0, lowered.size() - ending.size());
  }
  return std::nullopt;
}

bool has_class(const Family& family, std::string_view name) {
  if (family.bind_encoder_inputs != nullptr) {
    for (const std::string_view head : {"ForSequenceClassification", "ForMaskedLM", "ForPreTraining"}) {
      if (name.ends_with(head))
        return has_class(family, fmt::format("{}Model", name.substr(0, name.size() - head.size())));
    }
  }
  const std::optional<std::string> stem = class_stem(name);
  return stem && std::ranges::any_of(family.classes, [&](std::string_view known) { return class_stem(known) == stem; });
}

[[noreturn]] void refuse(const Config& config, std::string_view architecture) {
  fail("{} has the unknown architecture {}; use a model of one of these families: {}", config.origin(),
       printable(architecture), list_names(kFamilies, &Family::name));
}

}  // namespace

std::span<const Family* const> all_families() {
  return kFamilies;
}

const Family* find_gguf_family(std::string_view architecture) {
  for (const Family* family : kFamilies) {
    if (lists(family->gguf_architectures, architecture)) return family;
  }
  return nullptr;
}

const Family& find_family(const Config& config) {
  if (const auto architecture = config.text("gguf_architecture")) {
    if (const Family* family = find_gguf_family(*architecture)) return *family;
    refuse(config, fmt::format("'{}'", *architecture));
  }

  if (config.text("model_type").value_or("").ends_with("vision_model"))
    fail("{} describes a vision tower alone; give lowbit run the whole model that has it", config.origin());

  // Both must fit: another class on the same model type, such as a classifier, computes something else.
  const auto type = config.text("model_type");
  const auto classes = config.texts("architectures").value_or(std::vector<std::string>{});
  if (!type && classes.empty()) config.reject("model_type", "a string");
  const auto has_type = [&](const Family& family) {
    return (!type || lists(family.model_types, *type)) && (family.claims == nullptr || family.claims(config));
  };
  for (const Family* family : kFamilies) {
    if (has_type(*family) && (classes.empty() || has_class(*family, classes[0]))) return *family;
  }
  // Where the two name different families, transformers goes by the type.
  const auto is_class_of = [&](const Family* family) { return has_class(*family, classes[0]); };
  if (type && !classes.empty() && std::ranges::any_of(kFamilies, is_class_of)) {
    for (const Family* family : kFamilies) {
      if (has_type(*family)) return *family;
    }
  }
  if (!type || classes.empty()) refuse(config, fmt::format("'{}'", type ? *type : classes[0]));
  refuse(config, fmt::format("'{}' (model type '{}')", classes[0], *type));
}

}  // namespace lowbit

#include "lab/compare/variant.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/names.h"
#include "base/split_list.h"
#include "lab/quantize/quantize.h"
#include "model/load/format_policy.h"
#include "ops/state/cache_format.h"

namespace lowbit {
namespace {

constexpr std::pair<const char*, std::string Variant::*> kNamedParts[] = {
    {"weights", &Variant::weights}, {"activations", &Variant::activations}, {"keys", &Variant::keys},
    {"values", &Variant::values},   {"queries", &Variant::queries},         {"method", &Variant::method}};

VariantParts parts_of(const std::string& part, const std::string& value) {
  if (part != "kv") return {{part, value}};
  const size_t slash = value.find('/');
  return {{"keys", value.substr(0, slash)}, {"values", slash == std::string::npos ? value : value.substr(slash + 1)}};
}

std::string usual_spelling(const std::string& name) {
  const Format* format = find_format(name);
  return format != nullptr ? std::string(format->name) : lower_case(name);
}

Variant resolve_row(const VariantParts& parts) {
  Variant variant{.rotates_keys = parts.contains("rotate-keys")};
  for (const auto& [name, member] : kNamedParts) {
    if (parts.contains(name)) variant.*member = usual_spelling(parts.at(name));
  }
  variant.method = Methods::named(variant.method).name();
  const FormatPolicy checked({.weights = variant.weights, .activations = variant.activations}, false);
  CacheFormats::named(variant.keys + ',' + variant.values, variant.queries);
  return variant;
}

}  // namespace

std::string Variant::name() const {
  const Variant plain;
  if (!file.empty()) return file;
  std::vector<std::string> parts;
  for (const auto& [part, member] : kNamedParts) {
    if (this->*member != plain.*member) parts.push_back(fmt::format("{}={}", part, this->*member));
  }
  if (rotates_keys) parts.emplace_back("rotate-keys");
  return parts.empty() ? "weights=keep" : fmt::to_string(fmt::join(parts, ","));
}

std::string Variant::label() const {
  const Variant plain;
  if (!file.empty()) return std::filesystem::path(file).filename().string();
  std::vector<std::string> formats;
  for (const auto member :
       {&Variant::weights, &Variant::activations, &Variant::keys, &Variant::values, &Variant::queries}) {
    if (this->*member != plain.*member && (member != &Variant::values || values != keys)) {
      formats.push_back(this->*member);
    }
  }
  if (formats.empty()) formats.emplace_back("unrounded");
  if (std::ranges::count(formats, formats.front()) == std::ssize(formats)) formats.resize(1);
  return fmt::format("{}{}{}", fmt::join(formats, "/"), rotates_keys ? " rotated" : "",
                     method != plain.method ? " +" + method : "");
}

bool Variant::needs_scales() const {
  return std::ranges::any_of(std::initializer_list<std::string_view>{activations, keys, values}, [](auto name) {
    const Format* format = find_format(name);
    return format != nullptr && format->needs_calibration();
  });
}

VariantParts parse_parts(std::string_view text) {
  VariantParts parts;
  for (const std::string& piece : split_list(text)) {
    const size_t equals = piece.find('=');
    const std::string part = lower_case(piece.substr(0, equals));
    const std::string value = equals == std::string::npos ? "" : piece.substr(equals + 1);
    const bool takes_value =
        part == "kv" || std::ranges::any_of(kNamedParts, [&](const auto& named) { return part == named.first; });
    if (takes_value ? value.empty() : lower_case(piece) != "rotate-keys") {
      fail("a row cannot have '{}'; give weights=, activations=, kv=, keys=, values=, queries=, method= or rotate-keys",
           piece);
    }
    for (const auto& named : parts_of(part, value)) {
      if (!parts.insert(named).second) fail("the row '{}' sets {} twice; give each part once", text, named.first);
    }
  }
  return parts;
}

VariantParts parts_of_setting(std::string_view setting, const std::string& format) {
  std::string rest = lower_case(setting);
  VariantParts parts;
  for (const auto& [letters, part] :
       {std::pair("w", "weights"), std::pair("a", "activations"), std::pair("kv", "kv")}) {
    if (!rest.starts_with(letters)) continue;
    rest.erase(0, std::string_view(letters).size());
    parts.merge(parts_of(part, format));
  }
  if (!rest.empty()) fail("there is no setting '{}'; choose w, a, kv, wa, wkv, akv or wakv", setting);
  return parts;
}

std::vector<VariantParts> usual_rows() {
  std::vector<VariantParts> rows;
  for (const char* format : {"int8", "hif8-scaled", "mxfp8"}) rows.push_back(parts_of_setting("wa", format));
  for (const char* setting : {"w", "wa", "wakv"}) {
    for (const char* format : {"hif4", "nvfp4", "mxfp4", "int4"}) rows.push_back(parts_of_setting(setting, format));
  }
  return rows;
}

std::vector<VariantParts> multiply_rows(const std::vector<VariantParts>& rows, const std::string& part,
                                        const std::vector<std::string>& choices) {
  if (choices.empty()) return rows;
  std::vector<VariantParts> product;
  bool is_used = false;
  for (const VariantParts& row : rows) {
    for (const std::string& choice : choices) {
      product.push_back(row);
      product.back().merge(parts_of(part, choice));
      is_used |= product.back() != row;
    }
  }
  if (!is_used) fail("every row sets its own {}, so --{} would change nothing; leave it out", part, part);
  return product;
}

std::vector<Variant> resolve_rows(const std::vector<VariantParts>& rows) {
  std::vector<Variant> variants;
  for (const VariantParts& row : rows) {
    Variant variant = resolve_row(row);
    if (std::ranges::count(variants, variant) == 0) variants.push_back(std::move(variant));
  }
  return variants;
}

}  // namespace lowbit

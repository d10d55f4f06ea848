#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lowbit {

/// One way of running a model, which is a row of a comparison. Names are in their usual spelling. By default nothing
/// is rounded.
struct Variant {
  std::string weights = "keep";
  std::string method = "rtn";
  std::string activations = "f32";
  std::string keys = "f32";
  std::string values = "f32";
  std::string queries = "f32";
  bool rotates_keys = false;
  /// If it is not empty, the row runs this quantized copy of the model as it is.
  std::string file{};

  /// The variant in the syntax of `parse_parts`, without the parts that have their defaults.
  std::string name() const;
  /// Short, for use beside the bit widths: "hif4", or "int8/hif8 +gptq".
  std::string label() const;
  /// Whether it rounds activations or the cache under scales from calibration.
  bool needs_scales() const;
  bool needs_calibration() const { return method != "rtn" || needs_scales(); }

  friend bool operator==(const Variant&, const Variant&) = default;
};

/// Some of a variant's parts, by name: weights, method, activations, keys, values, queries, rotate-keys.
using VariantParts = std::map<std::string, std::string>;

/// Parses text such as "weights=int8,kv=hif4/int8,rotate-keys". An unknown part is an Error.
VariantParts parse_parts(std::string_view text);

/// The same format in every place that a setting names: "w", "a" and "kv", in this order, as in "wakv".
VariantParts parts_of_setting(std::string_view setting, const std::string& format);

/// The formats that are most often compared, at 8 and 4 bits.
std::vector<VariantParts> usual_rows();

/// Replaces each row that leaves `part` unset by one row per choice. An Error if no row leaves it unset.
std::vector<VariantParts> multiply_rows(const std::vector<VariantParts>& rows, const std::string& part,
                                        const std::vector<std::string>& choices);

/// Checks every name, and drops repeats.
std::vector<Variant> resolve_rows(const std::vector<VariantParts>& rows);

}  // namespace lowbit
